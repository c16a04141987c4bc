package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
	"github.com/warden/warden/preset"
)

// maxOpen bounds a session's open files and folders, each of which holds memory.
const maxOpen = 8

// Program is the other end of an SFTP session, and its way into the pipeline.
type Program struct {
	io.Reader
	io.Writer
	// Do puts a request through the pipeline, and Reject logs one that has been turned away.
	Do     func(context.Context, *Request) *preset.Refusal
	Reject func(kind.Action, *preset.Refusal)
	// Tell shows the user a refusal, since scp and sftp print only a fixed text for a failure.
	Tell func(*preset.Refusal)
}

// Serve answers a program's SFTP until it has finished. It returns a refusal if the session could not begin.
func Serve(ctx context.Context, program Program) *preset.Refusal {
	s := &server{ctx: ctx, program: program, uploads: map[string]*upload{}}
	findHome := func(_ context.Context, run Run) (kind.Outcome, error) {
		s.home, _ = run.Session.Scrubber().String(run.FS.Home)
		return kind.Outcome{}, nil
	}
	if refusal := program.Do(ctx, &Request{verb: verbStat, fromProgram: true, act: findHome}); refusal != nil {
		return refusal
	}
	handlers := sftp.Handlers{FileGet: s, FilePut: s, FileCmd: s, FileList: s}
	stream := struct {
		Program
		io.Closer
	}{program, io.NopCloser(nil)}
	err := sftp.NewRequestServer(stream, handlers, sftp.WithStartDirectory(s.home)).Serve()
	if !errors.Is(err, io.EOF) {
		refusal := preset.InvalidRequest.Refuse("the SFTP session broke off")
		program.Reject(kind.Action{Verb: "subsystem", Object: "sftp"}, refusal)
		return refusal
	}
	return nil
}

// A server implements the handlers of package sftp, which gives them clean, absolute paths.
type server struct {
	ctx     context.Context //nolint:containedctx // A server lasts for one session.
	program Program
	home    string

	// mu has requests served one at a time. Otherwise replies would pile up behind one that waits for a person.
	mu      sync.Mutex
	open    int
	uploads map[string]*upload
	// told is the last refusal that the user was shown. A program often tries one path in several ways.
	told string
}

// A work is what a program's request does once it is admitted.
type work func(context.Context, Run) error

// pass puts a request through the pipeline. Its error is a *preset.Refusal, or else the server's ordinary no.
func (s *server) pass(r *Request, act func(context.Context, Run) (kind.Outcome, error)) error {
	var failure error
	r.fromProgram = true
	r.act = func(ctx context.Context, run Run) (outcome kind.Outcome, err error) {
		outcome, failure = act(ctx, run)
		return outcome, failure
	}
	if refusal := s.program.Do(s.ctx, r); refusal != nil {
		return refusal
	}
	return failure
}

func (s *server) do(r *Request, w work) error {
	return s.status(s.pass(r, func(ctx context.Context, run Run) (kind.Outcome, error) {
		return kind.Outcome{}, w(ctx, run)
	}))
}

// status makes an error of pass into one for the program. No text of the server's gets through but in a refusal.
func (s *server) status(err error) error {
	refusal, isRefusal := errors.AsType[*preset.Refusal](err)
	if isRefusal && refusal.Error() != s.told {
		s.told = refusal.Error()
		s.program.Tell(refusal)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return sftp.ErrSSHFxNoSuchFile
	case isRefusal && refusal.Code == preset.UpstreamFailed:
		return sftp.ErrSSHFxFailure
	default:
		return sftp.ErrSSHFxPermissionDenied
	}
}

// reject turns a request away without a check.
func (s *server) reject(verb, name, reason string) error {
	refusal := preset.InvalidRequest.Refuse("%s", preset.Loggable(reason))
	s.program.Reject(kind.Action{Verb: verb, Object: name}, refusal)
	return s.status(refusal)
}

// resolve finds where name leads, so that a person is asked about the real path.
func (s *server) resolve(name string, links remotefs.Links) (place remotefs.Place, err error) {
	err = s.do(&Request{verb: verbStat, paths: []string{name}}, func(_ context.Context, run Run) (err error) {
		place, err = run.FS.Resolve(name, links)
		// The program is given this path, and the log has it.
		if _, count := run.Session.Scrubber().String(place.Path); count > 0 && place.Path != name {
			return remotefs.InvalidPath.Refuse("%s leads to a path that has a secret in it", kind.Mention(name))
		}
		return err
	})
	return place, err
}

// find is resolve for something that must be there.
func (s *server) find(name string, links remotefs.Links) (remotefs.Place, error) {
	place, err := s.resolve(name, links)
	if err == nil && place.Info == nil {
		return place, sftp.ErrSSHFxNoSuchFile
	}
	return place, err
}

// RealPath implements sftp.RealPathFileLister. No session can begin without the account's own folder.
func (s *server) RealPath(name string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !path.IsAbs(name) {
		name = path.Join(s.home, name)
	}
	if name = path.Clean(name); name == s.home {
		return name, nil
	}
	place, err := s.resolve(name, remotefs.FollowLast)
	return place.Path, err
}

// Lstat implements sftp.LstatFileLister.
func (s *server) Lstat(r *sftp.Request) (sftp.ListerAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place, err := s.find(r.Filepath, remotefs.KeepLast)
	return entries{place.Info}, err
}

// Filelist implements sftp.FileLister.
func (s *server) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Method == "Readlink" {
		return nil, s.reject("readlink", r.Filepath, "Warden does not show the text of a link")
	}
	place, err := s.find(r.Filepath, remotefs.FollowLast)
	if err != nil || r.Method == "Stat" {
		return entries{place.Info}, err
	}
	if err := s.checkRoom(verbList, place.Path); err != nil {
		return nil, err
	}
	folder := &openFolder{server: s}
	err = s.do(&Request{verb: verbList, paths: []string{place.Path}}, func(ctx context.Context, run Run) (err error) {
		folder.entries, err = run.FS.List(ctx, place.Path)
		for i, entry := range folder.entries {
			clean, _ := run.Session.Scrubber().String(entry.Name())
			folder.entries[i] = renamed{entry, clean}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	s.open++
	return folder, nil
}

func (s *server) checkRoom(verb, name string) error {
	if s.open == maxOpen {
		return s.reject(verb, name, fmt.Sprintf("a session can have %d files open at once", maxOpen))
	}
	return nil
}

type entries []fs.FileInfo

func (e entries) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(e)) {
		return 0, io.EOF
	}
	return copy(into, e[offset:]), nil
}

type openFolder struct {
	entries
	server *server
}

func (f *openFolder) Close() error {
	f.server.mu.Lock()
	defer f.server.mu.Unlock()
	f.server.open--
	return nil
}

type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }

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
