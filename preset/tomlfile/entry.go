package tomlfile

import (
	"fmt"
	"strings"
)

// ReplaceEntry gives the index-th table of the array called table the keys of entry in place of its own, and keeps its
// comments. If it fails, the file is unchanged.
func (f *File) ReplaceEntry(table string, index int, entry any) error {
	all, err := f.statementsForEdit(table + ".")
	if err != nil {
		return err
	}
	encoded, err := Encode(entry)
	if err != nil {
		return err
	}
	current := -1
	for i, s := range all {
		if !strings.EqualFold(s.table, table) {
			continue
		}
		if s.isHeader {
			current++
		}
		switch {
		case current != index:
		case s.isHeader:
			all[i].text += encoded
		case len(s.keys) > 0:
			all[i].text = ""
			for _, comment := range s.comments() {
				all[i].text += strings.TrimSpace(comment) + "\n"
			}
		}
	}
	if current < index {
		return fmt.Errorf("%s: %s is not written as [[%[2]s]] tables; edit it by hand", f.name, table)
	}
	return f.replace(join(all))
}
