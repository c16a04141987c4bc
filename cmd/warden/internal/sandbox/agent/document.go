package agent

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
	"github.com/warden/warden/preset/tomlfile"
)

const (
	// maxDocumentBytes is large since older versions of Claude Code kept every prompt in .claude.json.
	maxDocumentBytes = 64 << 20
	// maxDepth is deeper than any setting. A table below it counts as one value.
	maxDepth = 16
)

// errMalformed stands for a parser's own error, which could quote a token.
var errMalformed = errors.New("it cannot be parsed")

// A document is the content of a JSON or TOML file.
type document map[string]any

// leaves are a document's values by their keys. A list is one value, and so is an empty table.
type leaves map[jsontext.Pointer]any

func isTOML(name string) bool { return path.Ext(name) == ".toml" }

// readDocument follows no link. It takes a missing or empty file for an empty document. name gives the format.
func readDocument(name, file string) (document, error) {
	data, err := nolink.ReadFile(file, maxDocumentBytes)
	if err != nil && !nolink.IsAbsent(err) {
		return nil, err
	}
	return decode(name, data)
}

func decode(name string, data []byte) (document, error) {
	doc := document{}
	if len(bytes.TrimSpace(data)) == 0 {
		return doc, nil
	}
	decodeInto := decodeJSON
	if isTOML(name) {
		decodeInto = decodeTOML
	}
	if decodeInto(data, &doc) != nil || doc == nil {
		return nil, errMalformed
	}
	return doc, nil
}

// decodeJSON takes what editors save: a byte-order mark, comments and trailing commas.
func decodeJSON(data []byte, into *document) error {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	lenient := json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if json.Unmarshal(data, into, lenient) == nil {
		return nil
	}
	// The parser for comments recurses without a limit.
	const maxBrackets = 10000
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxBrackets {
		return errMalformed
	}
	standard, err := hujson.Standardize(append(bytes.Clone(data), '\n'))
	if err != nil {
		return err
	}
	clear(*into)
	return json.Unmarshal(standard, into, lenient)
}

func decodeTOML(data []byte, into *document) error {
	file, err := tomlfile.Open("", data)
	if err != nil {
		return err
	}
	return file.DecodeKnown(into)
}

func (d document) encode(name string) ([]byte, error) {
	if isTOML(name) {
		text, err := tomlfile.Encode(d)
		return []byte(text), err
	}
	data, err := json.Marshal(d, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true))
	return append(data, '\n'), err
}

func (d document) leaves() leaves {
	all := leaves{}
	all.collect("", d, maxDepth)
	return all
}

func (l leaves) collect(at jsontext.Pointer, table map[string]any, depth int) {
	for name, value := range table {
		key := at.AppendToken(name)
		if inner, _ := value.(map[string]any); len(inner) > 0 && depth > 0 {
			l.collect(key, inner, depth-1)
		} else {
			l[key] = value
		}
	}
}

// table returns the table at key, or nil.
func (d document) table(key jsontext.Pointer) map[string]any {
	table := map[string]any(d)
	for name := range key.Tokens() {
		table, _ = table[name].(map[string]any)
	}
	return table
}

// set sets a value, and makes the tables on the way to it. An empty table does not replace a table.
func (d document) set(key jsontext.Pointer, value any) {
	if inner, isTable := value.(map[string]any); isTable {
		if len(inner) == 0 && d.table(key) != nil {
			return
		}
		value = maps.Clone(inner)
	}
	if d.table(key.Parent()) == nil {
		d.set(key.Parent(), map[string]any{})
	}
	d.table(key.Parent())[key.LastToken()] = value
}

func (d document) setAll(values leaves) {
	for key, value := range values {
		d.set(key, value)
	}
}

// remove removes a value, and the tables that this leaves empty. A table that has members stays.
func (d document) remove(key jsontext.Pointer) {
	if key == "" || len(d.table(key)) > 0 {
		return
	}
	delete(d.table(key.Parent()), key.LastToken())
	if d.table(key.Parent()) != nil {
		d.remove(key.Parent())
	}
}

// replace puts one set of values in the place of another.
func (d document) replace(old, values leaves) {
	for key := range old {
		d.remove(key)
	}
	d.setAll(values)
}

// under returns the values at the keys that match a pattern, and below them.
func (l leaves) under(patterns ...string) leaves {
	found := leaves{}
	for key, value := range l {
		if isUnder(key, patterns...) {
			found[key] = value
		}
	}
	return found
}

func isUnder(key jsontext.Pointer, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matchingParent(key, pattern) != "" })
}

// matchingParent returns key, or the table above it, that matches pattern. It returns "" if none does.
func matchingParent(key jsontext.Pointer, pattern string) jsontext.Pointer {
	for ; key != ""; key = key.Parent() {
		if isMatch, _ := path.Match(pattern, string(key)); isMatch {
			break
		}
	}
	return key
}

// digest tells values apart without holding them. fmt prints a map in the order of its keys.
func digest(value any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", value))
	return fmt.Sprintf("%x", sum[:12])
}
