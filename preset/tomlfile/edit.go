package tomlfile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// A statement is a table header, a key with its value, a comment or a blank line.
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

func parse(text string) (toml.MetaData, error) {
	return toml.Decode(text, new(map[string]any))
}

// split cuts a valid document into statements. Each is the shortest run of
// lines that parses alone, so the library stays the only parser.
func split(text string) []statement {
	var all []statement
	var run, table string
	for line := range strings.Lines(text) {
		continued := run != ""
		run += line
		if continued && !strings.ContainsAny(line, "]}") && !strings.Contains(line, `"""`) && !strings.Contains(line, "'''") {
			continue // nothing on this line can close a value
		}
		meta, err := parse(run)
		if err != nil {
			continue
		}
		s := statement{text: run, header: strings.HasPrefix(strings.TrimSpace(run), "[")}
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
		all, run = append(all, s), ""
	}
	return all
}

// comments returns the comments within a statement, each with the space before it.
func (s statement) comments() []string {
	var found []string
	end := 0
	for line := range strings.Lines(s.text) {
		start := end
		end += len(line)
		for i, c := range line {
			// It starts a comment if the value is the same without the rest of the line.
			if c == '#' && sameValue(s.text, s.text[:start+i]+"\n"+s.text[end:]) {
				found = append(found, strings.TrimRight(line[len(strings.TrimRight(line[:i], " \t")):], "\r\n"))
				break
			}
		}
	}
	return found
}

func sameValue(a, b string) bool {
	var first, second map[string]any
	_, errFirst := toml.Decode(a, &first)
	_, errSecond := toml.Decode(b, &second)
	return errFirst == nil && errSecond == nil && reflect.DeepEqual(first, second)
}

// Set gives key, which may be dotted, a new value. Nil removes the key.
func (f *File) Set(key string, value any) error {
	if _, err := parse(f.text); err != nil {
		return f.Decode(new(map[string]any))
	}
	table := key[:max(strings.LastIndex(key, "."), 0)]
	all := split(f.terminated())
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
	f.replace(join(all))
	return nil
}

// RemoveTable removes a table with all that is in it, but for the comments on lines of their own.
func (f *File) RemoveTable(table string) error {
	all := split(f.terminated())
	if slices.ContainsFunc(all, func(s statement) bool { return s.holdsInline(table) }) {
		return fmt.Errorf("%s: %s is in an inline table; edit it by hand", f.name, table)
	}
	all = slices.DeleteFunc(all, func(s statement) bool { return len(s.keys) > 0 && strings.HasPrefix(s.keys[0]+".", table+".") })
	text := join(all)
	if strings.HasSuffix(strings.ReplaceAll(text, "\r", ""), "\n\n") { // the gap that Set put before the table
		text = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	}
	f.replace(text)
	return nil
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
	f.replace(f.terminated() + "\n[[" + table + "]]\n" + encoded)
	return nil
}

func (f *File) terminated() string {
	if f.text == "" || strings.HasSuffix(f.text, "\n") {
		return f.text
	}
	return f.text + "\n"
}

// replace swaps the text, and keeps the file's kind of line end.
func (f *File) replace(text string) {
	if strings.Contains(f.text, "\r\n") {
		text = strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace(text)
	}
	f.text = text
}

// Encode writes value as a document without comments.
func Encode(value any) (string, error) {
	var text strings.Builder
	encoder := toml.NewEncoder(&text)
	encoder.Indent = ""
	err := encoder.Encode(value)
	return text.String(), err
}
