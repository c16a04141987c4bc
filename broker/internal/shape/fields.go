package shape

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A selector is a tree of the names to keep.
type selector struct {
	whole    bool
	found    bool
	children map[string]*selector
}

func (s *selector) add(field string) *selector {
	for name := range strings.SplitSeq(strings.ReplaceAll(field, "[]", ""), ".") {
		if s.children == nil {
			s.children = map[string]*selector{}
		}
		if s.children[name] == nil {
			s.children[name] = &selector{}
		}
		if s = s.children[name]; s.whole {
			break
		}
	}
	s.whole, s.children = true, nil
	return s
}

// child also follows a name that has dots in it, such as @odata.nextLink.
func (s *selector) child(name []byte) *selector {
	for part := range bytes.SplitSeq(name, []byte(".")) {
		if s = s.children[string(part)]; s == nil || s.whole {
			break
		}
	}
	return s
}

func newDecoder(body []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(bytes.TrimPrefix(body, []byte("\uFEFF"))), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func opens(kind jsontext.Kind) bool { return kind == '{' || kind == '[' }

// Select keeps only the given fields of a JSON object or array, through any
// arrays on the way. Values are copied as they are, so numbers stay exact.
func Select(body []byte, fields []string) (selected []byte, missing []string, err error) {
	var root selector
	for _, field := range slices.Sorted(slices.Values(fields)) { // so that "a" is there before "a.b"
		root.add(field)
	}
	p := projection{in: newDecoder(body)}
	if !opens(p.in.PeekKind()) || p.container(&root) != nil {
		return nil, nil, errNotJSON
	}
	if _, err := p.in.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, nil, errNotJSON
	}
	for _, field := range fields {
		if !root.add(field).found {
			missing = append(missing, field)
		}
	}
	return p.out, missing, nil
}

var errNotJSON = errors.New("the body is not a JSON object or array")

// ErrNotSelectable is why a preset with response_fields withholds a body.
var ErrNotSelectable = errors.New("the body is withheld: this preset shows only some fields of JSON, and it is not JSON")

type projection struct {
	in  *jsontext.Decoder
	out []byte
}

func (p *projection) container(s *selector) error {
	open, err := p.in.ReadToken()
	if err != nil {
		return err
	}
	kind := open.Kind()
	p.out = append(p.out, byte(kind))
	empty := len(p.out)
	for next := p.in.PeekKind(); next != '}' && next != ']'; next = p.in.PeekKind() {
		before, member := len(p.out), s
		if before > empty {
			p.out = append(p.out, ',')
		}
		if kind == '{' {
			quoted, err := p.in.ReadValue()
			if err != nil {
				return err
			}
			name := quoted[1 : len(quoted)-1]
			if bytes.IndexByte(name, '\\') >= 0 {
				name, _ = jsontext.AppendUnquote(nil, quoted)
			}
			if member = s.child(name); member != nil {
				p.out = append(append(p.out, quoted...), ':')
			}
		}
		kept, err := p.value(member)
		if err != nil {
			return err
		}
		if !kept {
			p.out = p.out[:before]
		}
	}
	closing, err := p.in.ReadToken()
	p.out = append(p.out, byte(closing.Kind()))
	return err
}

func (p *projection) value(s *selector) (kept bool, err error) {
	kind := p.in.PeekKind()
	if s != nil && !s.whole && opens(kind) {
		return true, p.container(s)
	}
	value, err := p.in.ReadValue()
	// A scalar has no fields, so where one was expected it is not what was asked for.
	if err != nil || s == nil || !s.whole && kind != 'n' {
		return false, err
	}
	if s.found = true; opens(kind) {
		p.out, err = jsontext.AppendFormat(p.out, value, jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	} else {
		p.out = append(p.out, value...)
	}
	return true, err
}

// Outline names the fields of a JSON body's first records, two levels deep, or returns "".
func Outline(body []byte) string {
	const room = 1200
	var levels [2][]string
	var walk func(prefix string, depth int) error
	in := newDecoder(body)
	walk = func(prefix string, depth int) error {
		kind := in.PeekKind()
		if !opens(kind) || depth == len(levels) {
			return in.SkipValue()
		}
		_, err := in.ReadToken()
		for i := 0; err == nil && in.PeekKind() != '}' && in.PeekKind() != ']'; i++ {
			switch {
			case kind == '[' && i < 3:
				err = walk(prefix, depth)
			case kind == '[' && in.StackDepth() == 1:
				return nil // the rest are much the same
			case kind == '[':
				err = in.SkipValue()
			default:
				var name jsontext.Token
				if name, err = in.ReadToken(); err == nil {
					field := fmt.Sprintf("%s%.60s", prefix, name.String())
					if len(levels[depth]) < 200 && !slices.Contains(levels[depth], field) {
						levels[depth] = append(levels[depth], field)
					}
					err = walk(field+".", depth+1)
				}
			}
		}
		if err == nil {
			_, err = in.ReadToken()
		}
		return err
	}
	if walk("", 0) != nil {
		return ""
	}
	var text string
	for _, field := range append(levels[0], levels[1]...) {
		if len(text) > room {
			return text[len(", "):] + ", …"
		}
		text += ", " + field
	}
	return strings.TrimPrefix(text, ", ")
}
