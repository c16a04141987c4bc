package remotefs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// maxWritesInFlight fills the window of an SSH channel, so that a distant server is as fast as it can be.
const maxWritesInFlight = 64

// An Upload replaces a file whole or not at all, by way of a temporary file beside it. Call Begin, WriteAt, Finish
// and Commit in that order, one at a time. Unless all succeed, call Discard.
type Upload struct {
	// Temporary is the path of the file that is written.
	Temporary string
	// Old is the file that will be replaced, or nil.
	Old fs.FileInfo

	fs   *FS
	name string
	// isNew is set if a file that is there must not be replaced.
	isNew bool
	file  *sftp.File
	// mode is the one that the file will have, unless Finish is given another.
	mode   fs.FileMode
	writes *errgroup.Group
	// failed ends with the first write that fails.
	failed context.Context //nolint:containedctx // It is the group's.
}

// NewUpload looks whether name can be written. It changes nothing.
func (f *FS) NewUpload(name string, mustBeNew bool) (*Upload, error) {
	old, err := f.Look(name, FollowLast)
	if err != nil {
		return nil, err
	}
	if old != nil && mustBeNew {
		return nil, fs.ErrExist
	}
	if old != nil {
		if err := f.checkReplaceable(name, old); err != nil {
			return nil, err
		}
	}
	temporary := path.Join(path.Dir(name), ".warden-"+rand.Text()+".tmp")
	return &Upload{Temporary: temporary, Old: old, fs: f, name: name, isNew: mustBeNew}, nil
}

func (f *FS) checkReplaceable(name string, old fs.FileInfo) error {
	if err := checkRegular(name, old); err != nil {
		return err
	}
	if _, isAtomic := f.client.HasExtension(atomicRename); !isAtomic {
		return preset.UpstreamFailed.Refuse("the server cannot replace a file in one step, so %s is left as it is",
			kind.Mention(name))
	}
	const ownerWrites = 0o200
	if old.Mode()&ownerWrites != 0 {
		return nil
	}
	// A rename would replace even a file that the account may not write.
	file, err := f.client.OpenFile(name, os.O_WRONLY)
	if err != nil {
		return err
	}
	return file.Close()
}

// Begin makes the temporary file. A new file will have newMode, less what the server's umask takes away.
func (u *Upload) Begin(ctx context.Context, newMode fs.FileMode) (err error) {
	u.writes, u.failed = errgroup.WithContext(ctx)
	u.writes.SetLimit(maxWritesInFlight)
	u.file, err = u.fs.client.OpenFile(u.Temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if errors.Is(err, fs.ErrPermission) && u.Old != nil {
		return preset.UpstreamFailed.Refuse("the account cannot write to the folder of %s, which it must to replace "+
			"the file whole, so that is left as it is", kind.Mention(u.name))
	}
	if err != nil {
		return err
	}
	made, err := u.file.Stat()
	if err != nil {
		return err
	}
	// The file was made with 0666. Whoever the umask lets read it, it would let run it too.
	mayRun := made.Mode() & 0o444 >> 2
	u.mode = newMode & (made.Mode().Perm() | mayRun)
	if err := u.file.Chmod(0o600); err != nil {
		return err
	}
	if u.Old == nil {
		return nil
	}
	u.mode = u.Old.Mode()
	return u.keepOwner(made)
}

// keepOwner fails rather than change who can read and write the file.
func (u *Upload) keepOwner(made fs.FileInfo) error {
	want, _ := u.Old.Sys().(*sftp.FileStat)
	have, _ := made.Sys().(*sftp.FileStat)
	if want.UID == have.UID && want.GID == have.GID {
		return nil
	}
	err := u.file.Chown(int(want.UID), int(want.GID))
	if errors.Is(err, fs.ErrPermission) {
		return preset.UpstreamFailed.Refuse("%s has an owner or a group that the account could not give to its "+
			"replacement, so it is left as it is", kind.Mention(u.name))
	}
	return err
}

// WriteAt does not wait for the server, so its error can be that of an earlier write.
func (u *Upload) WriteAt(p []byte, offset int64) (int, error) {
	for packet := range slices.Chunk(p, packetBytes) {
		if err := context.Cause(u.failed); err != nil {
			return 0, err
		}
		data := bytes.Clone(packet)
		at := offset
		u.writes.Go(func() error {
			if _, err := u.file.WriteAt(data, at); err != nil {
				return fmt.Errorf("writing failed, as it does on a full disk: %w", err)
			}
			return nil
		})
		offset += int64(len(packet))
	}
	return len(p), nil
}

// Finish completes the temporary file.
func (u *Upload) Finish(attributes Attributes) error {
	if err := u.writes.Wait(); err != nil {
		return err
	}
	// Otherwise a crash of the server could leave neither the old content nor the new.
	if _, canSync := u.fs.client.HasExtension("fsync@openssh.com"); canSync && u.Old != nil {
		if err := u.file.Sync(); err != nil {
			return err
		}
	}
	if err := u.file.Close(); err != nil {
		return err
	}
	attributes.Mode = cmp.Or(attributes.Mode, &u.mode)
	return u.fs.set(u.Temporary, attributes)
}

// Commit puts the file in place. If a folder has become a link meanwhile, the temporary file is not found.
func (u *Upload) Commit() error { return u.fs.rename(u.Temporary, u.name, !u.isNew) }

// Discard removes the temporary file, if the server can still be reached. It may be called at any time.
func (u *Upload) Discard() {
	_ = u.fs.client.Remove(u.Temporary) // The upload has failed already, and that is what to report.
}

// Close gives up the server's handle of the temporary file, if Finish has not.
func (u *Upload) Close() {
	if u.file != nil {
		_ = u.writes.Wait() // The upload has failed already, or Finish has reported this.
		_ = u.file.Close()
	}
}
