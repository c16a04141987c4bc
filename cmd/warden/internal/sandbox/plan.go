package sandbox

import (
	"path/filepath"
	"slices"
)

// Access is what the command finds at a path.
type Access int

// The zero value shows nothing.
const (
	// Hidden is an empty folder or file. What the command writes into the folder lasts for the run.
	Hidden Access = iota
	// Read is a file or folder of the host's, which the command cannot change.
	Read
	// Write is a file or folder of the host's, which the command can change.
	Write
	// Generated is a read-only file with the entry's Content.
	Generated
	// Link is a symbolic link with the entry's Target.
	Link
)

// An Entry decides what the command finds at one path, and below it.
type Entry struct {
	// Path is absolute and clean, and no folder on the way to it is a link.
	Path   string
	Access Access
	// Source, for Read and Write, is what stands in for the host's own file at Path. It is usually empty.
	Source string
	// Content is that of a Generated file.
	Content []byte
	// Target is that of a Link.
	Target string
	// Why says in a few words what the entry is for, such as "on PATH".
	Why string
}

// HostPath returns the host's file or folder that the entry shows, or "" if it shows none.
func (e Entry) HostPath() string {
	switch {
	case e.Access != Read && e.Access != Write:
		return ""
	case e.Source != "":
		return e.Source
	default:
		return e.Path
	}
}

// A Plan is all the files that a command finds. It says nothing of how a system brings that about.
//
// A path that no entry covers does not exist. The deepest entry over a path decides, and among entries for the same
// path the last one.
type Plan struct {
	entries []Entry
}

// Add adds entries.
func (p *Plan) Add(entries ...Entry) {
	for _, entry := range entries {
		p.entries = slices.DeleteFunc(p.entries, func(old Entry) bool { return old.Path == entry.Path })
		p.entries = append(p.entries, entry)
	}
}

// Entries returns the entries, with each folder before what is in it.
func (p *Plan) Entries() []Entry {
	return slices.SortedFunc(slices.Values(p.entries), func(a, b Entry) int {
		return slices.Compare(splitPath(a.Path), splitPath(b.Path))
	})
}

// Covering returns the entry that decides what is at path. If there is none, the result is Hidden and has no Path.
func (p *Plan) Covering(path string) Entry {
	var deepest Entry
	for _, entry := range p.entries {
		if len(entry.Path) > len(deepest.Path) && Within(entry.Path, path) {
			deepest = entry
		}
	}
	return deepest
}

// Shows reports whether the command finds the host's own file at path.
func (p *Plan) Shows(path string) bool {
	entry := p.Covering(path)
	return entry.Path != "" && entry.HostPath() == entry.Path
}

// IsWritable reports whether a host's path lies in a folder that the command can write, under whatever name. The host
// must take all that it finds there for the command's work, and must follow no link there.
func (p *Plan) IsWritable(hostPath string) bool {
	return slices.ContainsFunc(p.entries, func(entry Entry) bool {
		return entry.Access == Write && Within(entry.HostPath(), hostPath)
	})
}

// Resolve returns the host's path without links. It fails with ErrPlantedLink rather than follow a link that the
// command could have made, so call it only once the writable folders are in the plan. onLink, if it is not nil, is
// told of each link that was followed.
func (p *Plan) Resolve(path string, onLink func(path, target string)) (string, error) {
	return resolveLinks(filepath.Clean(path), p.IsWritable, onLink)
}
