package object

import (
	"bytes"
	"encoding/hex"
	"strings"
)

// The modes of a tree's entries that are files.
const (
	PlainMode      = "100644"
	ExecutableMode = "100755"
	LinkMode       = "120000"
)

const folderMode = "40000"

// A Commit is what matters here of a commit. An annotated tag is taken for one with no tree, whose parent is what it
// tags.
type Commit struct {
	Tree    ID
	Parents []ID
}

// An Entry is what a tree has under one name. The zero value is nothing.
type Entry struct {
	Mode string
	ID   ID
}

// Commit returns a commit or a tag.
func (s *Store) Commit(id ID) (Commit, error) {
	found, err := s.read(id)
	if err != nil {
		return Commit{}, err
	}
	var commit Commit
	if found.kind != "commit" && found.kind != "tag" {
		return commit, nil
	}
	for line := range strings.Lines(string(found.data)) {
		field, value, _ := strings.Cut(line, " ")
		named, _ := ParseID(value)
		switch {
		case field == "tree" && commit.Tree == "":
			commit.Tree = named
		case field == "parent" || field == "object":
			commit.Parents = append(commit.Parents, named)
		default:
			return commit, nil
		}
	}
	return commit, nil
}

// Lookup returns what a tree has at a path with slashes.
func (s *Store) Lookup(tree ID, path string) (Entry, error) {
	entry := Entry{Mode: folderMode, ID: tree}
	for name := range strings.SplitSeq(path, "/") {
		if entry.Mode != folderMode {
			return Entry{}, nil
		}
		data, err := s.readKind(entry.ID, "tree")
		if err != nil {
			return Entry{}, err
		}
		entry = findEntry(data, name, len(tree)/2)
	}
	return entry, nil
}

func findEntry(tree []byte, name string, hashSize int) Entry {
	for {
		heading, rest, _ := bytes.Cut(tree, []byte{0})
		if len(rest) < hashSize {
			return Entry{}
		}
		mode, entryName, _ := bytes.Cut(heading, []byte{' '})
		if string(entryName) == name {
			return Entry{Mode: string(mode), ID: ID(hex.EncodeToString(rest[:hashSize]))}
		}
		tree = rest[hashSize:]
	}
}
