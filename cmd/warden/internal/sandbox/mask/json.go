package mask

import (
	"errors"
	"regexp"
	"strings"
	"sync"

	"github.com/tailscale/hujson"
)

// These are far more than any configuration has. They keep a parser from running out of stack.
const (
	maxNesting  = 100
	maxBrackets = 200_000
)

var (
	errTooDeep = errors.New("it is nested too deeply")
	errNotJSON = errors.New("it is not valid JSON")
)

// quoted is a string within one line.
var quoted = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"((?:[^"\\\r\n]|\\.)*)"`) })

// readJSON is the format of JSON, with comments and trailing commas.
func readJSON(text string) ([]field, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if strings.Count(text, "{")+strings.Count(text, "[") > maxBrackets {
		return nil, errTooDeep
	}
	// The parser needs a line end after a last comment, and its error may quote the file.
	root, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return nil, errNotJSON
	}
	var r jsonReader
	r.read(root, "", "", 0)
	return r.fields, r.err
}

// mayHoldSecret is for JSON with a slip such as a missing comma, which editors put up with. Any string may be the name
// of the next. An escape could hide a secret's shape, so it counts as one.
func (m Masker) mayHoldSecret(text string) bool {
	previous := ""
	for _, match := range quoted().FindAllStringSubmatch(text, -1) {
		if len(m.inField(field{name: previous}, match[1])) > 0 {
			return true
		}
		previous = match[1]
	}
	return len(m.find("", text)) > 0 || strings.Contains(text, `\u`) || strings.Contains(text, `\/`)
}

type jsonReader struct {
	fields []field
	err    error
}

func (r *jsonReader) read(v hujson.Value, key, name string, depth int) {
	if depth > maxNesting {
		r.err = errTooDeep
		return
	}
	switch value := v.Value.(type) {
	case *hujson.Object:
		for _, member := range value.Members {
			literal, _ := member.Name.Value.(hujson.Literal)
			r.read(member.Value, subKey(key, literal.String()), literal.String(), depth+1)
		}
	case *hujson.Array:
		previous := ""
		for _, item := range value.Elements {
			itemKey, itemName := itemOf(key, name, previous)
			r.read(item, itemKey, itemName, depth+1)
			literal, _ := item.Value.(hujson.Literal)
			previous = literal.String()
		}
	case hujson.Literal:
		f := field{key: key, name: name, written: span{Start: v.StartOffset, End: v.EndOffset}, treatment: never}
		if value.Kind() == '"' {
			f.value = span{Start: v.StartOffset + 1, End: v.EndOffset - 1}
			f.treatment = byLooks
		}
		if strings.Contains(string(value), `\`) {
			f.treatment = asOne
			f.decoded = value.String()
		}
		r.fields = append(r.fields, f)
	}
}

// itemOf returns the key and name of an item in a list. In a command line, it is named by the flag before it.
func itemOf(listKey, listName, previous string) (key, name string) {
	if strings.HasPrefix(previous, "-") && !strings.ContainsAny(previous, "= ") {
		return subKey(listKey, previous), previous
	}
	return listKey, listName
}
