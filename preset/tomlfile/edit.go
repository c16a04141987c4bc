package tomlfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// A statement is a table header, a key with its value, or a run of comments and blank lines.
type statement struct {
	text   string
	table  string   // the table it stands in, or opens
	keys   []string // the dotted keys that it defines
	header bool
}

func (s statement) defines(key string) bool {
	return slices.ContainsFunc(s.keys, func(k string) bool { return strings.EqualFold(k, key) })
}

// holdsInline reports whether s is a table in braces that key belongs in.
func (s statement) holdsInline(key string) bool {
	return !s.header && slices.ContainsFunc(s.keys, func(k string) bool { return strings.HasPrefix(strings.ToLower(key), strings.ToLower(k)+".") })
}

// cut divides a valid document into texts. Each is one header, one key with its value, or the lines between them.
func cut(text string) []string {
	var parts []string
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
		s := statement{text: part, header: strings.HasPrefix(strings.TrimSpace(part), "[")}
		for _, key := range meta.Keys() {
			name := key.String()
			if s.header {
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

// statements splits the file for an edit, which a file that does not parse cannot have.
func (f *File) statements() ([]statement, error) {
	if err := f.DecodeKnown(new(map[string]any)); err != nil {
		return nil, err
	}
	return split(f.terminated()), nil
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

// Set gives key, which may be dotted, a new value. Nil removes the key.
func (f *File) Set(key string, value any) error {
	all, err := f.statements()
	if err != nil {
		return err
	}
	table := key[:max(strings.LastIndex(key, "."), 0)]
	if slices.ContainsFunc(all, func(s statement) bool { return s.holdsInline(key) }) {
		return fmt.Errorf("%s: %s is in an inline table; edit it by hand", f.name, key)
	}
	at := slices.IndexFunc(all, func(s statement) bool { return !s.header && s.defines(key) })
	if at < 0 && value == nil {
		return nil
	}
	if at < 0 {
		all, at = withRoom(all, table)
	}
	name := key
	if all[at].table != "" {
		name = key[len(all[at].table+"."):]
	}
	line := ""
	if value != nil {
		encoded, err := Encode(map[string]any{"v": value})
		if err != nil {
			return err
		}
		line = name + strings.TrimRight(encoded[len("v"):], "\n")
	}
	if text := line + strings.Join(all[at].comments(), "\n"); text != "" {
		all[at].text = strings.TrimLeft(text, " \t") + "\n"
	} else {
		all[at].text = ""
	}
	return f.replace(join(all))
}

// RemoveTable removes a table with all that is in it, but for the comments on lines of their own.
func (f *File) RemoveTable(table string) error {
	all, err := f.statements()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(all, func(s statement) bool { return s.holdsInline(table) }) {
		return fmt.Errorf("%s: %s is in an inline table; edit it by hand", f.name, table)
	}
	all = slices.DeleteFunc(all, func(s statement) bool { return len(s.keys) > 0 && strings.HasPrefix(s.keys[0]+".", table+".") })
	text := join(all)
	if strings.HasSuffix(strings.ReplaceAll(text, "\r", ""), "\n\n") { // the gap that Set put before the table
		text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	}
	return f.replace(text)
}

func join(all []statement) string {
	var text strings.Builder
	for _, s := range all {
		text.WriteString(s.text)
	}
	return text.String()
}

// withRoom inserts an empty statement after the last key of table.
func withRoom(all []statement, table string) ([]statement, int) {
	for i, s := range slices.Backward(all) {
		dotted := s.table == "" && len(s.keys) > 0 && strings.HasPrefix(s.keys[0], table+".")
		if dotted || len(s.keys) > 0 && strings.EqualFold(s.table, table) {
			return slices.Insert(all, i+1, statement{table: s.table}), i + 1
		}
	}
	if table != "" {
		return append(all, statement{text: "\n[" + table + "]\n"}, statement{table: table}), len(all) + 1
	}
	at := slices.IndexFunc(all, func(s statement) bool { return s.header })
	if at < 0 {
		at = len(all)
	}
	return slices.Insert(all, at, statement{}), at
}

// Append adds entry to the array of tables called table.
func (f *File) Append(table string, entry any) error {
	encoded, err := Encode(entry)
	if err != nil {
		return err
	}
	return f.replace(f.terminated() + "\n[[" + table + "]]\n" + encoded)
}

func (f *File) terminated() string {
	if f.text == "" || strings.HasSuffix(f.text, "\n") {
		return f.text
	}
	return f.text + "\n"
}

// replace swaps the text, and keeps the file's kind of line end. It refuses a text that Open would.
func (f *File) replace(text string) error {
	if strings.Contains(f.text, "\r\n") {
		text = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(text)
	}
	edited := File{name: f.name, text: text}
	if err := edited.checkLimits(); err != nil {
		return err
	}
	*f = edited
	return nil
}

// Encode writes value as a document without comments.
func Encode(value any) (string, error) {
	var text strings.Builder
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(value)
	return text.String(), err
}
