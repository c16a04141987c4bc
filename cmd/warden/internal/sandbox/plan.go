package sandbox

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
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
	// Seeded is a file in a private folder that begins with the entry's Content. The command can change it, and its
	// change lasts until Content is another.
	Seeded
	// Link is a symbolic link with the entry's Target. In a private folder it yields to a file of the command's.
	Link
)

// An Entry decides what the command finds at one path, and below it.
type Entry struct {
	// Path is absolute and clean, and no folder on the way to it is a link.
	Path   string
	Access Access
	// Source, for Read and Write, is what stands in for the host's own file at Path. It is usually empty.
	Source string
	// Content is that of a Generated or Seeded file.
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

// IsPrivateFolder reports whether the entry is a writable stand-in, such as the private home.
func (e Entry) IsPrivateFolder() bool { return e.Access == Write && e.Source != "" }

// A Plan is all the files that a command finds. It says nothing of how a system brings that about.
//
// A path that no entry covers does not exist, and the deepest entry over a path decides.
type Plan struct {
	// WasWritable, if it is set, reports whether a host's path lies where other runs could write.
	WasWritable func(hostPath string) bool

	entries map[string]Entry
}

// Add adds entries. Each replaces an earlier one for the same path.
func (p *Plan) Add(entries ...Entry) {
	if p.entries == nil {
		p.entries = map[string]Entry{}
	}
	for _, entry := range entries {
		p.entries[entry.Path] = entry
	}
}

// Drop removes one entry, and leaves those below it.
func (p *Plan) Drop(entry Entry) { delete(p.entries, entry.Path) }

// Remove removes the entries at path, and below it.
func (p *Plan) Remove(path string) {
	maps.DeleteFunc(p.entries, func(at string, _ Entry) bool { return Within(path, at) })
}

// Entries returns the entries, with each folder before what is in it.
func (p *Plan) Entries() []Entry {
	return slices.SortedFunc(maps.Values(p.entries), func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
}

// Covering returns the entry that decides what is at path. If there is none, the result is Hidden and has no Path.
func (p *Plan) Covering(path string) Entry {
	for {
		entry, isThere := p.entries[path]
		parent := filepath.Dir(path)
		if isThere || parent == path {
			return entry
		}
		path = parent
	}
}

// Around returns the entry in whose folder the given one lies, as Covering does.
func (p *Plan) Around(entry Entry) Entry { return p.Covering(filepath.Dir(entry.Path)) }

// Shows reports whether the command finds the host's own file at path.
func (p *Plan) Shows(path string) bool {
	entry := p.Covering(path)
	return entry.Path != "" && entry.HostPath() == entry.Path
}

// IsWritable reports whether a host's path lies in a folder that the command can write, under whatever name.
func (p *Plan) IsWritable(hostPath string) bool {
	for _, entry := range p.entries {
		if entry.Access == Write && Within(entry.HostPath(), hostPath) {
			return true
		}
	}
	return false
}

// MayBePlanted reports whether this run or another could have written what is at a host's path. The host must follow
// no link there, and no path that a file there names.
func (p *Plan) MayBePlanted(hostPath string) bool {
	return p.IsWritable(hostPath) || p.WasWritable != nil && p.WasWritable(hostPath)
}

// Resolve returns the host's path without links. It fails with ErrPlantedLink rather than follow a link that a run
// could have made, so call it only once the writable folders are in the plan. onLink, if it is not nil, is told of
// each link that was followed.
func (p *Plan) Resolve(path string, onLink func(path, target string)) (string, error) {
	return resolveLinks(filepath.Clean(path), p.MayBePlanted, onLink)
}
