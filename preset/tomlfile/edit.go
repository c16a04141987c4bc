package tomlfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// Set gives key, which may be dotted, a new value, and keeps the comments beside the old one. Nil removes the key.
// If it fails, the file is unchanged.
func (f *File) Set(key string, value any) error {
	all, err := f.statementsForEdit(key)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(s statement) bool { return !s.isHeader && s.defines(key) })
	if at < 0 && value == nil {
		return nil
	}
	if at < 0 {
		all, at = insertEmpty(all, tableOf(key))
	}

	var text string
	if value != nil {
		text, err = assignment(key, all[at].table, value)
		if err != nil {
			return err
		}
	}
	text += strings.Join(all[at].comments(), "\n")
	if text != "" {
		text = strings.TrimLeft(text, " \t") + "\n"
	}
	all[at].text = text
	return f.replace(join(all))
}

// tableOf returns a dotted key without its last part.
func tableOf(key string) string {
	lastDot := strings.LastIndex(key, ".")
	if lastDot < 0 {
		return ""
	}
	return key[:lastDot]
}

// assignment returns the line, without its end, that gives value to a full dotted key under the header of table.
func assignment(key, table string, value any) (string, error) {
	if table != "" {
		key = key[len(table+"."):]
	}
	// The library would quote a dotted key as one name, so it encodes the value under a stand-in.
	const standIn = "v"
	line, err := Encode(map[string]any{standIn: value})
	if err != nil {
		return "", err
	}
	return key + strings.TrimRight(line[len(standIn):], "\n"), nil
}

// insertEmpty adds an empty statement where a new key of table belongs, and returns its index.
func insertEmpty(all []statement, table string) ([]statement, int) {
	// The best place is after the table's last key, whether that is under a header or dotted at the top level.
	for i, s := range slices.Backward(all) {
		if len(s.keys) == 0 {
			continue
		}
		isDotted := s.table == "" && strings.HasPrefix(s.keys[0], table+".")
		if isDotted || strings.EqualFold(s.table, table) {
			return slices.Insert(all, i+1, statement{table: s.table}), i + 1
		}
	}
	if table != "" {
		header := statement{text: "\n[" + table + "]\n"}
		all = append(all, header, statement{table: table})
		return all, len(all) - 1
	}
	// A top-level key must come before the first header.
	at := slices.IndexFunc(all, func(s statement) bool { return s.isHeader })
	if at < 0 {
		at = len(all)
	}
	return slices.Insert(all, at, statement{}), at
}

// RemoveTable removes a table with all that is in it, but for the comments on lines of their own.
// If it fails, the file is unchanged.
func (f *File) RemoveTable(table string) error {
	all, err := f.statementsForEdit(table)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(s statement) bool {
		return len(s.keys) > 0 && strings.HasPrefix(s.keys[0]+".", table+".")
	})
	text := join(all)
	if strings.HasSuffix(strings.ReplaceAll(text, "\r", ""), "\n\n") {
		// This is the blank line that Set put before the table.
		text = strings.TrimSuffix(text, "\n")
		text = strings.TrimSuffix(text, "\r")
	}
	return f.replace(text)
}

// Append adds entry to the array of tables called table. If it fails, the file is unchanged.
func (f *File) Append(table string, entry any) error {
	encoded, err := Encode(entry)
	if err != nil {
		return err
	}
	return f.replace(f.withFinalLineEnd() + "\n[[" + table + "]]\n" + encoded)
}

// statementsForEdit splits the file for an edit of key. It refuses a file that does not parse, and a key that belongs
// in an inline table, since neither can be edited one statement at a time.
func (f *File) statementsForEdit(key string) ([]statement, error) {
	if err := f.DecodeKnown(new(map[string]any)); err != nil {
		return nil, err
	}
	all := split(f.withFinalLineEnd())
	if slices.ContainsFunc(all, func(s statement) bool { return s.holdsInline(key) }) {
		return nil, fmt.Errorf("%s: %s is in an inline table; edit it by hand", f.name, key)
	}
	return all, nil
}

func (f *File) withFinalLineEnd() string {
	if f.text == "" || strings.HasSuffix(f.text, "\n") {
		return f.text
	}
	return f.text + "\n"
}

// replace makes text the file's, with the sort of line end that the file had. It refuses a text that Open would.
func (f *File) replace(text string) error {
	if strings.Contains(f.text, "\r\n") {
		text = strings.ReplaceAll(text, "\r\n", "\n")
		text = strings.ReplaceAll(text, "\n", "\r\n")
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
