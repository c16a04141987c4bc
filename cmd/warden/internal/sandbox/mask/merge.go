package mask

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/dotenv"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

// A row is one line, or the lines that one value runs over.
type row struct {
	text, lineEnd string
	// key and name are those of its first field, if it has one.
	key, name string
}

// id is what stays the same when a row's value changes. It is empty for a blank row.
func (r row) id() string { return cmp.Or(r.key, strings.TrimSpace(r.text)) }

func (d document) rows() []row {
	var rows []row
	fields := d.fields
	for at := 0; at < len(d.text); {
		var r row
		end := dotenv.LineEnd(d.text, at)
		for len(fields) > 0 && fields[0].written.Start <= end {
			r.key = cmp.Or(r.key, fields[0].key)
			r.name = cmp.Or(r.name, fields[0].name)
			end = max(end, dotenv.LineEnd(d.text, max(end, fields[0].written.End)))
			fields = fields[1:]
		}
		r.text = d.text[at:end]
		r.lineEnd = d.text[end:min(end+1, len(d.text))]
		if strings.HasPrefix(d.text[end:], "\r\n") {
			r.lineEnd = "\r\n"
		}
		rows = append(rows, r)
		at = end + len(r.lineEnd)
	}
	return rows
}

// newIn says of each of rows whether others lack it. A row that is there twice must be among others twice.
func newIn(rows, others []row) []bool {
	counts := map[string]int{}
	for _, r := range others {
		counts[r.text]++
	}
	isNew := make([]bool, len(rows))
	for i, r := range rows {
		counts[r.text]--
		isNew[i] = counts[r.text] < 0
	}
	return isNew
}

// weave returns the rows of target but for those to drop, and the rows of source to add. Each of those goes in place of
// the row with its key, or else after the nearest row that came before it in source.
func weave(target []row, drop []bool, source []row, add []bool) string {
	inTarget := map[string]bool{}
	for _, r := range target {
		inTarget[r.id()] = true
	}
	after := map[string][]row{}
	anchor := ""
	for i, r := range source {
		if r.id() != "" && inTarget[r.id()] {
			anchor = r.id()
		}
		if add[i] {
			after[anchor] = append(after[anchor], r)
		}
	}
	woven := after[""]
	delete(after, "")
	for i, r := range target {
		if !drop[i] {
			woven = append(woven, r)
		}
		woven = append(woven, after[r.id()]...)
		delete(after, r.id())
	}

	var text strings.Builder
	usualEnd := "\n"
	for i, r := range woven {
		usualEnd = cmp.Or(r.lineEnd, usualEnd)
		if i < len(woven)-1 {
			r.lineEnd = usualEnd
		}
		text.WriteString(r.text + r.lineEnd)
	}
	return text.String()
}

// settings is the judge of a file that the host only reads, so that every change to it is harmless.
type settings struct{ read format }

func (settings) Show(_ string, host guard.Version) (guard.Version, error) { return host, nil }

func (s settings) Divide(change guard.Change) (guard.Verdict, error) {
	edited := change.Edited
	if isPlain(change.Host) && isPlain(edited) {
		// A file of secrets may be closed to others, and not opened to them.
		edited.Mode = change.Host.Mode & (edited.Mode | 0o700)
	}
	switch {
	case edited.IsLink():
		return hold(change.Host, edited, "makes the file a link"), nil
	case sameContent(change.Base, change.Host), sameContent(edited, change.Host):
		return guard.Verdict{Harmless: edited, Whole: edited}, nil
	case !edited.Exists:
		return hold(change.Host, edited, "deletes the file, which you have changed meanwhile"), nil
	case !isPlain(change.Host):
		return hold(change.Host, edited, "changes the file, which you have removed meanwhile"), nil
	default:
		return s.merge(change.Base, edited, change.Host)
	}
}

// merge makes the command's changes in the host's file. Where both changed one name, the user's value stays.
func (s settings) merge(base, edited, host guard.Version) (guard.Verdict, error) {
	docs, err := s.read.documents(base, edited, host)
	if err != nil {
		return guard.Verdict{}, err
	}
	baseRows := docs[0].rows()
	editedRows := docs[1].rows()
	hostRows := docs[2].rows()
	usersRows := picked(hostRows, newIn(hostRows, baseRows))
	usersKeys := keysOf(slices.Concat(usersRows, picked(baseRows, newIn(baseRows, hostRows))))

	add := newIn(editedRows, slices.Concat(baseRows, usersRows))
	drop := newIn(hostRows, slices.Concat(editedRows, usersRows))
	addSafely := slices.Clone(add)
	var held []string
	for i, r := range editedRows {
		if add[i] && usersKeys[r.key] {
			addSafely[i] = false
			held = append(held, "sets "+r.name+", which you have changed meanwhile")
		}
	}
	commandsKeys := keysOf(picked(editedRows, add))
	dropWhole := slices.Clone(drop)
	for i, r := range hostRows {
		dropWhole[i] = drop[i] || commandsKeys[r.key] && usersKeys[r.key]
	}

	verdict := guard.Verdict{Harmless: edited, Whole: edited, Held: held}
	verdict.Harmless.Data = docs[2].encode(weave(hostRows, drop, editedRows, addSafely))
	verdict.Whole.Data = docs[2].encode(weave(hostRows, dropWhole, editedRows, add))
	return verdict, nil
}

func picked(rows []row, pick []bool) []row {
	var kept []row
	for i, r := range rows {
		if pick[i] {
			kept = append(kept, r)
		}
	}
	return kept
}

func keysOf(rows []row) map[string]bool {
	keys := map[string]bool{}
	for _, r := range rows {
		keys[r.key] = r.key != ""
	}
	return keys
}

func (read format) documents(versions ...guard.Version) ([]document, error) {
	docs := make([]document, len(versions))
	for i, version := range versions {
		var err error
		docs[i], err = read.document(version.Data)
		if err != nil {
			return nil, err
		}
	}
	return docs, nil
}

func hold(host, whole guard.Version, phrase string) guard.Verdict {
	return guard.Verdict{Harmless: host, Whole: whole, Held: []string{phrase}}
}

func isPlain(v guard.Version) bool { return v.Exists && !v.IsLink() }

func sameContent(a, b guard.Version) bool {
	return a.Exists == b.Exists && a.IsLink() == b.IsLink() && string(a.Data) == string(b.Data)
}
