package mask

import (
	"errors"
	"strings"

	"github.com/tailscale/hujson"
)

// maxNesting is far more than any configuration has.
const maxNesting = 100

var errTooDeep = errors.New("it is nested too deeply")

// readJSON is the format of JSON, with comments and trailing commas.
func readJSON(text string) ([]field, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	// The parser needs a line end after a last comment, and its error may quote the file.
	root, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return nil, errors.New("it is not valid JSON")
	}
	var r jsonReader
	r.read(root, "", "", 0)
	return r.fields, r.err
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
			r.read(member.Value, key+string(literal), literal.String(), depth+1)
		}
	case *hujson.Array:
		previous := ""
		for _, item := range value.Elements {
			itemName := nameOfItem(name, previous)
			r.read(item, key+"[]"+itemName, itemName, depth+1)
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

// nameOfItem returns the name of an item in a list. In a command line, that is the flag before it.
func nameOfItem(list, previous string) string {
	if strings.HasPrefix(previous, "-") && !strings.ContainsAny(previous, "= ") {
		return previous
	}
	return list
}
