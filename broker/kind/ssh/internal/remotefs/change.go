package remotefs

import (
	"context"
	"io/fs"
	"path"
	"time"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

const (
	// atomicRename is the extension that renames over a file. The protocol's own rename fails if one is there.
	atomicRename = "posix-rename@openssh.com"
	// maxMoved is the most that is checked beneath a folder that is renamed.
	maxMoved = 10_000
)

// ModeBits are those that can be set. They leave out setuid and setgid.
const ModeBits = fs.ModePerm | fs.ModeSticky

// Attributes are what a client may set beside a file's content. What is nil is left as it is.
type Attributes struct {
	Mode  *fs.FileMode
	Times *Times
}

// Times are when a file was last read and written.
type Times struct{ Accessed, Modified time.Time }

// Set sets the attributes of a file or a folder.
func (f *FS) Set(name string, attributes Attributes) error {
	info, err := f.find(name, FollowLast)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		if err := checkRegular(name, info); err != nil {
			return err
		}
	}
	return f.set(name, attributes)
}

func (f *FS) set(name string, attributes Attributes) error {
	if mode := attributes.Mode; mode != nil {
		if err := f.client.Chmod(name, *mode&ModeBits); err != nil {
			return err
		}
	}
	if times := attributes.Times; times != nil {
		return f.client.Chtimes(name, times.Accessed, times.Modified)
	}
	return nil
}

// MakeFolder makes one folder, with the server's default mode.
func (f *FS) MakeFolder(name string) error {
	if _, err := f.Look(name, KeepLast); err != nil {
		return err
	}
	return f.client.Mkdir(name)
}

// RemoveFolder removes an empty folder.
func (f *FS) RemoveFolder(name string) error {
	if _, err := f.find(name, KeepLast); err != nil {
		return err
	}
	return f.client.RemoveDirectory(name)
}

// Remove removes a regular file, or a link itself.
func (f *FS) Remove(name string) error {
	info, err := f.find(name, KeepLast)
	if err != nil {
		return err
	}
	if !isLink(info) {
		if err := checkRegular(name, info); err != nil {
			return err
		}
	}
	return f.client.Remove(name)
}

// Rename moves a regular file, or a folder of such files. Each must be allowed both where it is and where it goes.
func (f *FS) Rename(ctx context.Context, from, to string, mayReplace bool) error {
	info, err := f.find(from, KeepLast)
	if err != nil {
		return err
	}
	if _, err := f.Look(to, KeepLast); err != nil {
		return err
	}
	if err := f.checkMove(ctx, move{from, to, info}); err != nil {
		return err
	}
	return f.rename(from, to, mayReplace)
}

func (f *FS) rename(from, to string, mayReplace bool) error {
	if _, isAtomic := f.client.HasExtension(atomicRename); isAtomic && mayReplace {
		return f.client.PosixRename(from, to)
	}
	return f.client.Rename(from, to)
}

type move struct {
	from, to string
	info     fs.FileInfo
}

// checkMove looks at all that would move. To move a link is to make one, and can change where it leads.
func (f *FS) checkMove(ctx context.Context, top move) error {
	moves := []move{top}
	for i := 0; i < len(moves); i++ {
		m := moves[i]
		match := f.allowed.File
		if m.info.IsDir() {
			match = f.allowed.Folder
		}
		_, mayLeave := match(m.from)
		_, mayArrive := match(m.to)
		switch {
		case !mayLeave || !mayArrive:
			return PathNotAllowed.Refuse("renaming %s would move something into or out of the preset's "+
				"sftp_allowed_paths", kind.Mention(top.from))
		case m.info.Mode().IsRegular():
			continue
		case !m.info.IsDir():
			return PathNotAllowed.Refuse("%s is a link or a special file, which Warden does not move",
				kind.Mention(m.from))
		}
		entries, err := f.readDir(ctx, m.from)
		if err != nil {
			return err
		}
		if len(moves)+len(entries) > maxMoved {
			return preset.TooLarge.Refuse("a folder that is renamed may hold %d files at most", maxMoved)
		}
		for _, entry := range entries {
			moves = append(moves, move{path.Join(m.from, entry.Name()), path.Join(m.to, entry.Name()), entry})
		}
	}
	return nil
}
