// Package gitconfig reads and edits git's config files. It agrees with git on what a file means, since what it takes
// for harmless reaches the host. It opens no file.
package gitconfig

import (
	"slices"
	"strings"
)

// A Key is a name as `git config --list` prints it, such as "remote.Origin.url". Only the subsection, which may have
// dots, has upper case.
type Key string

// Section returns what is before the first dot.
func (k Key) Section() string {
	section, _, _ := strings.Cut(string(k.prefix()), ".")
	return section
}

// Subsection returns what is between the first dot and the last, and whether those are two dots.
func (k Key) Subsection() (string, bool) {
	_, rest, _ := strings.Cut(string(k.prefix()), ".")
	return strings.CutSuffix(rest, ".")
}

// Name returns what is after the last dot.
func (k Key) Name() string { return string(k[len(k.prefix()):]) }

// Pattern returns the key with a star for its subsection, such as "remote.*.url".
func (k Key) Pattern() string {
	if _, hasSubsection := k.Subsection(); hasSubsection {
		return k.Section() + ".*." + k.Name()
	}
	return string(k)
}

// prefix returns the key without its name. All keys under one header have the same.
func (k Key) prefix() Key { return k[:strings.LastIndex(string(k), ".")+1] }

// An Entry is one value of a key.
type Entry struct {
	Key   Key
	Value string
	// NoValue is set for a name that stands alone, which means true.
	NoValue bool
}

type pieceKind int

const (
	blankPiece pieceKind = iota
	commentPiece
	headerPiece
	entryPiece
)

// A piece is a stretch of a file's text.
type piece struct {
	kind pieceKind
	text string
	// entry is that of an entryPiece. A headerPiece has the prefix of its keys here.
	entry Entry
	// isCutOff is set if the file ended in the piece, so that more text would continue it.
	isCutOff bool
}

// A File is a config file. Its comments and layout outlast an edit. The zero value is an empty file.
type File struct {
	hasMark bool
	pieces  []piece
}

// Entries returns the entries in the file's order.
func (f *File) Entries() []Entry {
	var entries []Entry
	for _, p := range f.pieces {
		if p.kind == entryPiece {
			entries = append(entries, p.entry)
		}
	}
	return entries
}

// Get returns the entries of one key.
func (f *File) Get(key Key) []Entry {
	return slices.DeleteFunc(f.Entries(), func(entry Entry) bool { return entry.Key != key })
}

// Set makes entries, which must all be of key, the only ones of that key. They take the places of the old ones.
func (f *File) Set(key Key, entries []Entry) {
	var pieces []piece
	for _, p := range f.pieces {
		switch {
		case p.kind != entryPiece || p.entry.Key != key:
			pieces = append(pieces, p)
		case len(entries) == 0:
		case p.entry == entries[0]:
			pieces = append(pieces, p)
			entries = entries[1:]
		default:
			pieces = append(pieces, newEntry(entries[0]))
			entries = entries[1:]
		}
	}
	f.pieces = pieces
	for _, entry := range entries {
		f.add(entry)
	}
	f.dropEmptySections(key.prefix())
}

// add puts entry at the end of the last section that it belongs in, or else in a new one.
func (f *File) add(entry Entry) {
	prefix := entry.Key.prefix()
	for i, p := range slices.Backward(f.pieces) {
		if p.kind < headerPiece || p.entry.Key.prefix() != prefix {
			continue
		}
		if p.kind == headerPiece && i+1 < len(f.pieces) && f.pieces[i+1].kind < headerPiece {
			i++ // the rest of the header's line
		}
		f.pieces = slices.Insert(f.pieces, i+1, newEntry(entry))
		return
	}
	if prefix == "" { // only the top of a file is outside any section
		f.pieces = slices.Insert(f.pieces, 0, newEntry(entry))
		return
	}
	f.pieces = append(f.pieces, newHeader(prefix), piece{text: "\n"}, newEntry(entry))
}

// dropEmptySections removes the headers for prefix that have no entry and no comment under them.
func (f *File) dropEmptySections(prefix Key) {
	end := len(f.pieces)
	isEmpty := true
	for i := end - 1; i >= 0; i-- {
		p := f.pieces[i]
		if p.kind != headerPiece {
			isEmpty = isEmpty && p.kind == blankPiece
			continue
		}
		if isEmpty && p.entry.Key == prefix {
			f.pieces = slices.Delete(f.pieces, i, end)
		}
		end = i
		isEmpty = true
	}
}

// Bytes returns the file's text.
func (f *File) Bytes() []byte {
	var text []byte
	if f.hasMark {
		text = []byte(byteOrderMark)
	}
	for i, p := range f.pieces {
		switch {
		case !p.isCutOff || i == len(f.pieces)-1:
			text = append(text, p.text...)
		case p.kind == entryPiece: // it may end in a backslash
			text = append(text, newEntry(p.entry).text...)
		default:
			text = append(text, p.text+"\n"...)
		}
	}
	return text
}

// Format returns a file that has just these entries, in this order.
func Format(entries []Entry) []byte {
	var text []byte
	var prefix Key
	for _, entry := range entries {
		if entry.Key.prefix() != prefix {
			prefix = entry.Key.prefix()
			text = append(text, newHeader(prefix).text+"\n"...)
		}
		text = append(text, newEntry(entry).text...)
	}
	return text
}

var (
	subsectionEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	valueEscaper      = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)
)

func newHeader(prefix Key) piece {
	name := prefix.Section()
	if subsection, ok := prefix.Subsection(); ok {
		name += ` "` + subsectionEscaper.Replace(subsection) + `"`
	}
	return piece{kind: headerPiece, text: "[" + name + "]", entry: Entry{Key: prefix}}
}

func newEntry(entry Entry) piece {
	line := entry.Key.Name()
	if !entry.NoValue {
		line += " = " + quote(entry.Value)
	}
	return piece{kind: entryPiece, text: "\t" + line + "\n", entry: entry}
}

func quote(value string) string {
	escaped := valueEscaper.Replace(value)
	if strings.ContainsAny(value, "#;\r") || strings.Trim(value, " ") != value {
		return `"` + escaped + `"`
	}
	return escaped
}
