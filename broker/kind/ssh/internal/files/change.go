package files

import (
	"context"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/pkg/sftp"

	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
)

// Filecmd implements sftp.FileCmder.
func (s *server) Filecmd(r *sftp.Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch r.Method {
	case "Setstat":
		return s.setAttributes(r)
	case "Rename", "PosixRename":
		return s.rename(r.Filepath, r.Target, r.Method == "PosixRename")
	case "Mkdir":
		return s.change(verbMkdir, r.Filepath, (*remotefs.FS).MakeFolder)
	case "Rmdir":
		return s.change(verbRmdir, r.Filepath, (*remotefs.FS).RemoveFolder)
	case "Remove":
		return s.change(verbRemove, r.Filepath, (*remotefs.FS).Remove)
	default:
		return s.reject("link", r.Target, "Warden makes no links")
	}
}

// PosixRename implements sftp.PosixRenameFileCmder.
func (s *server) PosixRename(r *sftp.Request) error { return s.Filecmd(r) }

func (s *server) change(verb, name string, apply func(*remotefs.FS, string) error) error {
	place, err := s.resolve(name, remotefs.KeepLast)
	switch {
	case err != nil:
		return err
	// Nobody is asked about what must fail. A recursive copy tries to make each folder.
	case verb == verbMkdir && place.Info != nil:
		return sftp.ErrSSHFxFailure
	case verb != verbMkdir && place.Info == nil:
		return sftp.ErrSSHFxNoSuchFile
	}
	return s.do(&Request{verb: verb, paths: []string{place.Path}}, func(_ context.Context, run Run) error {
		return apply(run.FS, place.Path)
	})
}

func (s *server) rename(oldName, newName string, mayReplace bool) error {
	from, err := s.find(oldName, remotefs.KeepLast)
	if err != nil {
		return err
	}
	to, err := s.resolve(newName, remotefs.KeepLast)
	if err != nil {
		return err
	}
	request := &Request{verb: verbRename, paths: []string{from.Path, to.Path}}
	return s.do(request, func(ctx context.Context, run Run) error {
		return run.FS.Rename(ctx, from.Path, to.Path, mayReplace)
	})
}

// setAttributes leaves those of an open upload for its end, under its answer.
func (s *server) setAttributes(r *sftp.Request) error {
	has := r.AttrFlags()
	given := r.Attributes()
	open := s.uploads[r.Filepath]
	switch {
	case given == nil:
		return sftp.ErrSSHFxBadMessage
	case has.UidGid, has.Permissions && given.FileMode()&(fs.ModeSetuid|fs.ModeSetgid) != 0:
		return s.reject(verbSetstat, r.Filepath, "Warden sets no owner, group, setuid bit or setgid bit")
	case has.Size && open == nil:
		return s.reject(verbSetstat, r.Filepath, replacesWhole)
	}
	attributes := &remotefs.Attributes{}
	if open != nil {
		attributes = &open.attributes
	}
	var changes []string
	if has.Permissions {
		attributes.Mode = new(given.FileMode() & remotefs.ModeBits)
		changes = append(changes, fmt.Sprintf("the mode to %04o", given.Mode&0o7777))
	}
	if has.Acmodtime {
		attributes.Times = &remotefs.Times{Accessed: given.AccessTime(), Modified: given.ModTime()}
		changes = append(changes, "the time to "+given.ModTime().UTC().Format(time.RFC3339))
	}
	if has.Size {
		open.size = &given.Size
	}
	if open != nil || changes == nil {
		return nil
	}
	place, err := s.find(r.Filepath, remotefs.FollowLast)
	if err != nil {
		return err
	}
	// A recursive copy ends by giving each folder a mode, which it usually has.
	if !has.Acmodtime && *attributes.Mode == place.Info.Mode()&^fs.ModeType {
		return nil
	}
	request := &Request{verb: verbSetstat, paths: []string{place.Path}, change: strings.Join(changes, " and ")}
	return s.do(request, func(_ context.Context, run Run) error { return run.FS.Set(place.Path, *attributes) })
}
