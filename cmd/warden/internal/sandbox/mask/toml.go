package mask

import (
	"errors"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/warden/warden/cmd/warden/internal/dotenv"
)

// readTOML is the format of TOML. The library gives no positions, so it only vouches that the text is valid.
func readTOML(text string) ([]field, error) {
	r := tomlReader{text: text}
	heading := ""
	for r.peek() != 0 {
		if r.peek() == '[' {
			heading, _ = r.keyUntil(']', "")
			r.skip(']')
			continue
		}
		r.pair(heading, 0)
	}
	if r.isTooDeep {
		return nil, errTooDeep
	}
	var all map[string]any
	if _, err := toml.Decode(text, &all); err != nil {
		return nil, errors.New("it is not valid TOML") // The library's error may quote the file.
	}
	return r.fields, nil
}

// A tomlReader finds the values in a text, and is right if that is valid.
type tomlReader struct {
	text      string
	at        int
	fields    []field
	isTooDeep bool
}

// peek moves on to the next byte that is no space, comma or comment, and returns it. At the end it returns 0.
func (r *tomlReader) peek() byte {
	for r.at < len(r.text) {
		switch r.text[r.at] {
		case ' ', '\t', '\r', '\n', ',':
			r.at++
		case '#':
			r.at = dotenv.LineEnd(r.text, r.at)
		default:
			return r.text[r.at]
		}
	}
	return 0
}

func (r *tomlReader) skip(mark byte) bool {
	if r.peek() != mark {
		return false
	}
	r.at++
	return true
}

// goesOn reports whether there is more to read at this depth.
func (r *tomlReader) goesOn(depth int) bool {
	if depth > maxNesting {
		r.isTooDeep = true
		r.at = len(r.text)
	}
	return r.peek() != 0
}

// keyUntil reads a dotted key within table and the mark after it, and returns the key and its last part.
func (r *tomlReader) keyUntil(mark byte, table string) (key, name string) {
	key = table
	for steps := 0; r.goesOn(steps) && !r.skip(mark); steps++ {
		if r.skip('.') || r.skip('[') {
			continue
		}
		_, part := r.token(" \t.=]")
		name = part.In(r.text)
		key = subKey(key, name)
	}
	return key, name
}

func (r *tomlReader) pair(table string, depth int) {
	key, name := r.keyUntil('=', table)
	r.value(key, name, depth)
}

// value reads a value, and returns it if it is a string.
func (r *tomlReader) value(key, name string, depth int) string {
	switch {
	case r.skip('{'):
		for r.goesOn(depth) && !r.skip('}') {
			r.pair(key, depth+1)
		}
		return ""
	case r.skip('['):
		previous := ""
		for r.goesOn(depth) && !r.skip(']') {
			itemKey, itemName := itemOf(key, name, previous)
			previous = r.value(itemKey, itemName, depth+1)
		}
		return ""
	}
	f := field{key: key, name: name}
	f.written, f.value = r.token(",]}#\r\n")
	if f.value == f.written {
		f.treatment = never
	} else if strings.Contains(f.value.In(r.text), `\`) {
		var decoded struct{ V string }
		_, _ = toml.Decode("V="+f.written.In(r.text), &decoded) // If this fails, so does the whole text.
		f.treatment = asOne
		f.decoded = decoded.V
	}
	r.fields = append(r.fields, f)
	return f.value.In(r.text)
}

// token reads a string, or else the text before one of ends. It returns that with and without its quotes.
func (r *tomlReader) token(ends string) (written, inner span) {
	start := r.at
	rest := r.text[start:]
	if !strings.HasPrefix(rest, `"`) && !strings.HasPrefix(rest, "'") {
		r.at = min(r.at+1, len(r.text))
		for r.at < len(r.text) && strings.IndexByte(ends, r.text[r.at]) < 0 {
			r.at++
		}
		return span{Start: start, End: r.at}, span{Start: start, End: r.at}
	}
	quote := rest[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(rest, triple) {
		quote = triple
	}
	end := len(quote)
	for end < len(rest) && !closesAt(rest[end:], quote) {
		if rest[end] == '\\' && quote[0] == '"' {
			end++
		}
		end++
	}
	r.at = min(start+end+len(quote), len(r.text))
	return span{Start: start, End: r.at}, span{Start: start + len(quote), End: min(start+end, r.at)}
}

// closesAt reports whether a string ends at the start of rest. Before three closing quotes there may be two more.
func closesAt(rest, quote string) bool {
	return strings.HasPrefix(rest, quote) && (len(quote) == 1 || !strings.HasPrefix(rest[1:], quote))
}
