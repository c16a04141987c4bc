package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"sync"

	"github.com/pkg/sftp"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
	"github.com/warden/warden/preset"
)

// Program is the other end of an SFTP session, and its way into the pipeline.
type Program struct {
	io.Reader
	io.Writer
	// Do puts a request through the pipeline, and Reject logs one that has been turned away.
	Do     func(context.Context, *Request) *preset.Refusal
	Reject func(kind.Action, *preset.Refusal)
	// Tell shows the user a refusal, since scp and sftp print only a fixed text for a failure.
	Tell func(*preset.Refusal)
	// Open is shared by all the sessions of a run.
	Open *OpenCount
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
	if err := s.answer(); !errors.Is(err, io.EOF) {
		refusal := preset.InvalidRequest.Refuse("the SFTP session broke off")
		program.Reject(kind.Action{Verb: "subsystem", Object: "sftp"}, refusal)
		return refusal
	}
	return nil
}

// answer speaks SFTP until the session ends, which at its best is with io.EOF.
func (s *server) answer() (err error) {
	if s.greeting, err = greet(s.program); err != nil {
		return err
	}
	handlers := sftp.Handlers{FileGet: s, FilePut: s, FileCmd: s, FileList: s}
	stream := struct {
		io.Reader
		io.Writer
		io.Closer
	}{s.greeting.requests, s.program, io.NopCloser(nil)}
	return sftp.NewRequestServer(stream, handlers,
		sftp.WithStartDirectory(s.home), sftp.WithRSMaxTxPacket(maxDataBytes)).Serve()
}

// A server implements the handlers of package sftp, which gives them clean, absolute paths.
type server struct {
	ctx      context.Context //nolint:containedctx // A server lasts for one session.
	program  Program
	home     string
	greeting greeting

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
	return entriesOf(place), err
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
		return entriesOf(place), err
	}
	if err := s.takeRoom(verbList, place.Path); err != nil {
		return nil, err
	}
	folder := &openFolder{server: s}
	err = s.do(&Request{verb: verbList, paths: []string{place.Path}}, func(ctx context.Context, run Run) (err error) {
		folder.entries, err = run.FS.List(ctx, place.Path)
		for i, entry := range folder.entries {
			clean, _ := run.Session.Scrubber().String(entry.Name())
			folder.entries[i] = shownInfo{entry, clean}
		}
		return err
	})
	if err != nil {
		s.freeRoom()
		return nil, err
	}
	return folder, nil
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
	f.server.freeRoom()
	return nil
}

// entriesOf returns what is at place, which may be nothing.
func entriesOf(place remotefs.Place) entries {
	if place.Info == nil {
		return nil
	}
	return entries{shownInfo{place.Info, place.Info.Name()}}
}

// A shownInfo is what a program is told of a file on the server. It implements sftp.FileInfoUidGid.
type shownInfo struct {
	fs.FileInfo
	name string
}

func (i shownInfo) Name() string { return i.name }

func (i shownInfo) Uid() uint32 { return i.stat().UID } //nolint:revive // Package sftp names it.

func (i shownInfo) Gid() uint32 { return i.stat().GID }

func (i shownInfo) stat() *sftp.FileStat {
	stat, _ := i.Sys().(*sftp.FileStat) // The client of package sftp always gives one.
	return stat
}
