package shape

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/rawjson"
)

// ErrNotSelectable is why a preset with response_fields withholds a body.
var ErrNotSelectable = errors.New(
	"the body is withheld: this preset shows only some fields of JSON, and it is not JSON")

var errNotJSON = errors.New("the body is not a JSON object or array")

// Select keeps only the given fields of a JSON object or array, through any arrays on the way. Values are copied as
// they are, so numbers stay exact. It also returns the fields for which there was no value.
func Select(body []byte, fields []string) (selected []byte, missing []string, err error) {
	var root selector
	// In this order "a" is there before "a.b", which then adds nothing.
	for _, field := range slices.Sorted(slices.Values(fields)) {
		root.add(field)
	}
	p := projection{in: newDecoder(body)}
	if !opens(p.in.PeekKind()) {
		return nil, nil, errNotJSON
	}
	if err := p.container(&root); err != nil {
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

// A selector is a tree of the names to keep.
type selector struct {
	// whole is set if all of this value is kept, and found once there has been such a value.
	whole, found bool
	children     map[string]*selector
}

// add returns the selector that keeps a dotted field, and makes one if there is none.
func (s *selector) add(field string) *selector {
	for name := range strings.SplitSeq(strings.ReplaceAll(field, "[]", ""), ".") {
		if s.children == nil {
			s.children = map[string]*selector{}
		}
		if s.children[name] == nil {
			s.children[name] = &selector{}
		}
		s = s.children[name]
		if s.whole {
			break
		}
	}
	s.whole = true
	s.children = nil
	return s
}

// child returns nil for a member that is not kept. It also follows a name that has dots in it, such as @odata.nextLink.
func (s *selector) child(name []byte) *selector {
	for part := range bytes.SplitSeq(name, []byte(".")) {
		s = s.children[string(part)]
		if s == nil || s.whole {
			break
		}
	}
	return s
}

func newDecoder(body []byte) *jsontext.Decoder {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	return jsontext.NewDecoder(bytes.NewBuffer(body), rawjson.Lenient)
}

func opens(kind jsontext.Kind) bool { return kind == '{' || kind == '[' }

func closes(kind jsontext.Kind) bool { return kind == '}' || kind == ']' }

// A projection copies the selected parts of its input.
type projection struct {
	in  *jsontext.Decoder
	out []byte
}

// container copies the next object or array.
func (p *projection) container(s *selector) error {
	open, err := p.in.ReadToken()
	if err != nil {
		return err
	}
	kind := open.Kind()
	p.out = append(p.out, byte(kind))
	start := len(p.out)
	for !closes(p.in.PeekKind()) {
		before := len(p.out)
		if before > start {
			p.out = append(p.out, ',')
		}
		var kept bool
		if kind == '{' {
			kept, err = p.member(s)
		} else {
			kept, err = p.value(s)
		}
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

// member reads a name and its value. If they are not kept, the caller must take back what was written.
func (p *projection) member(parent *selector) (kept bool, err error) {
	quoted, err := p.in.ReadValue()
	if err != nil {
		return false, err
	}
	name := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(name, '\\') >= 0 {
		name, _ = jsontext.AppendUnquote(nil, quoted) // A name that is not UTF-8 is still unquoted.
	}
	s := parent.child(name)
	if s == nil {
		_, err := p.in.ReadValue()
		return false, err
	}
	p.out = append(p.out, quoted...)
	p.out = append(p.out, ':')
	return p.value(s)
}

func (p *projection) value(s *selector) (kept bool, err error) {
	kind := p.in.PeekKind()
	if !s.whole && opens(kind) {
		return true, p.container(s)
	}
	value, err := p.in.ReadValue()
	if err != nil {
		return false, err
	}
	// A scalar has no fields, so where some were expected it is not what was asked for.
	if !s.whole && kind != 'n' {
		return false, nil
	}
	s.found = true
	if !opens(kind) {
		p.out = append(p.out, value...)
		return true, nil
	}
	p.out, err = jsontext.AppendFormat(p.out, value, jsontext.PreserveRawStrings(true), rawjson.Lenient)
	return true, err
}
