package tomlfile

import (
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// A statement is a table header, a key with its value, or a run of comments and blank lines.
// A document is its statements' texts, one after the other, so an edit of one leaves the rest as they were.
type statement struct {
	text string
	// table is the table that the statement stands in, or opens. It is empty at the top level.
	table string
	// keys are the full dotted keys that it defines. An inline table defines several.
	keys     []string
	isHeader bool
}

// defines reports whether s defines key. Like the decoder, it ignores letter case.
func (s statement) defines(key string) bool {
	return slices.ContainsFunc(s.keys, func(own string) bool { return strings.EqualFold(own, key) })
}

// holdsInline reports whether s is a table in braces that key belongs in.
func (s statement) holdsInline(key string) bool {
	if s.isHeader {
		return false
	}
	return slices.ContainsFunc(s.keys, func(own string) bool {
		return strings.HasPrefix(strings.ToLower(key), strings.ToLower(own)+".")
	})
}

// comments returns the comments within a statement, each with the space before it.
func (s statement) comments() []string {
	var found []string
	for t := range tokens(s.text) {
		if t.kind == comment {
			start := len(strings.TrimRight(s.text[:t.start], " \t"))
			found = append(found, s.text[start:t.end])
		}
	}
	return found
}

// cut divides a valid document into texts. Each is one header, one key with its value, or the lines between them.
func cut(text string) []string {
	var parts []string
	// start is where the current part begins, and depth is how many brackets are open.
	var start, lineStart, depth int
	inStatement := false
	for t := range tokens(text) {
		switch t.kind {
		case comment:
			continue
		case opening:
			depth++
		case closing:
			depth--
		case newline:
			lineStart = t.end
			if inStatement && depth == 0 {
				parts = append(parts, text[start:t.end])
				start = t.end
				inStatement = false
			}
			continue
		}
		if !inStatement && start < lineStart {
			// A statement begins on this line, and the comments and blank lines before it are a part of their own.
			parts = append(parts, text[start:lineStart])
			start = lineStart
		}
		inStatement = true
	}
	if start < len(text) {
		parts = append(parts, text[start:])
	}
	return parts
}

// split cuts a valid document into statements, and has the library read the keys of each.
func split(text string) []statement {
	var all []statement
	var table string
	for _, part := range cut(text) {
		meta, _ := toml.Decode(part, new(map[string]any)) // Each part of a valid document is valid.
		s := statement{text: part, isHeader: strings.HasPrefix(strings.TrimSpace(part), "[")}
		for _, key := range meta.Keys() {
			name := key.String()
			if s.isHeader {
				table = name
			} else if table != "" {
				name = table + "." + name
			}
			s.keys = append(s.keys, name)
		}
		s.table = table
		all = append(all, s)
	}
	return all
}

// join is the reverse of split.
func join(all []statement) string {
	var text strings.Builder
	for _, s := range all {
		text.WriteString(s.text)
	}
	return text.String()
}
