// Package guard lets a command work on private copies of files that the host would run, or that hold secrets. What is
// harmless in its changes reaches the host. The rest is kept until the user accepts it.
//
// This package knows no file's format. A [Finder] says which files are guarded, and each one's [Judge] reads it.
package guard

import (
	"bytes"
	"io/fs"
)

// A Rule guards one file or folder of the host's. It has effect only where the plan shows the host's own files, so it
// never uncovers anything.
//
// Of one finder's rules over a file, the deepest decides. If several finders name a file, a change is harmless only
// if all their judges say so, and the first judge that hides something in the file decides what is shown.
type Rule struct {
	// Path is absolute, and need not exist.
	Path string
	// Folder is set if all that is below Path is guarded. The judge then sees each file in there.
	Folder bool
	// Locked is set if writers of the file first create Path+".lock", as git does. The guard then does so too.
	Locked bool
	// OnlyHides is set if the host does not run the file. While it has nothing to hide, its folder can be renamed.
	OnlyHides bool
	// IsDormant is set if the file does nothing until other names are near it, as a git config needs a HEAD. An
	// earlier run may have left it. So if the command's new name calls for the rule, the file counts as the command's.
	IsDormant bool
	// Why says in a few words why, such as "git runs it".
	Why   string
	Judge Judge
}

// Found is what a Finder found.
type Found struct {
	Rules []Rule
	// Watch are further folders in which a new name may call for a new rule. Those on the way to a rule's path are
	// watched anyway.
	Watch []string
}

// A Finder looks for what must be guarded. It changes nothing on disk.
type Finder interface {
	// Find is called at the start, and at the end.
	Find() (Found, error)
	// Appeared returns what a file or folder that is new in a watched folder calls for, which is usually nothing.
	// It is also called just before the command creates path, so it should go by the name where it can. For a name
	// that begins with a dot, that is so in any folder.
	Appeared(path string) Found
}

// A Version is one state of a file. The zero value is a file that does not exist.
type Version struct {
	Exists bool
	// Mode has the permissions, and fs.ModeSymlink for a link.
	Mode fs.FileMode
	// Data is the content, or the target of a link.
	Data []byte
}

// Equal reports whether two versions are the same.
func (v Version) Equal(other Version) bool {
	return v.Exists == other.Exists && v.Mode == other.Mode && bytes.Equal(v.Data, other.Data)
}

// IsLink reports whether the version is a symbolic link.
func (v Version) IsLink() bool { return v.Mode&fs.ModeSymlink != 0 }

// A Change is what the command did to its copy of one file.
type Change struct {
	// Path is the host's file.
	Path string
	// Base is what the host had when the copy was made, and Shown is what the copy began as. Both move on
	// when a change is settled. If all of it was harmless, Shown is then what the command wrote.
	Base, Shown Version
	// Edited is what the copy is now. The command wrote it, so it can be anything.
	Edited Version
	// Host is what the host has now. It differs from Base if the user has changed the file meanwhile.
	Host Version
}

// A Verdict divides a change. Both versions keep what the user changed meanwhile, as far as that is possible.
type Verdict struct {
	// Harmless is what the host gets at once. If nothing is harmless, it is the change's Host.
	Harmless Version
	// Whole is what the host gets if the user accepts the rest.
	Whole Version
	// Held says what the rest is, a phrase for each part, such as "sets core.pager". It is empty if there is no
	// rest, and holds no secret.
	Held []string
}

// A Judge knows one kind of file. It keeps no state that a later process would need, since the changes of a run that
// was killed are judged at the next start.
type Judge interface {
	// Show returns what the command sees in place of the host's file. After an error it sees an empty file.
	Show(path string, host Version) (Version, error)
	// Divide judges a change. After an error the host's file stays as it is, and all of the change is held.
	Divide(Change) (Verdict, error)
}
