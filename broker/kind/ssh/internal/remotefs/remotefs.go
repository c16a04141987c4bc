// Package remotefs is the part of a server's files that a preset allows, over SFTP.
//
// Only Resolve follows links. Every other method acts on exactly the path that it is given, and fails with Elsewhere
// if that leads to another, so what was shown and logged is what is touched. All paths must come from Clean.
package remotefs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pkg/sftp"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

const (
	maxLinks      = 40
	longReadBytes = 255 << 10
	// maxListBytes bounds the server's list of one folder, which is held outside the memory budget.
	maxListBytes = 16 << 20
)

// FS is an SFTP session. It serves one run at a time. To wake a method that waits on the server, close the connection.
type FS struct {
	client   *sftp.Client
	received *meter
	allowed  Allowed
	hasEnded atomic.Bool
	// Home is the folder in which the session starts.
	Home string
}

// Start begins a session with a subsystem's output and input.
func Start(output io.Reader, input io.WriteCloser, allowed Allowed) (*FS, error) {
	f := &FS{received: &meter{source: output}, allowed: allowed}
	var err error
	if f.client, err = sftp.NewClientPipe(f.received, input); err != nil {
		return nil, err
	}
	// OpenSSH gives far more in one read than the protocol promises. A server that gives less is only slower.
	if _, isRoomy := f.client.HasExtension("limits@openssh.com"); isRoomy {
		if err := sftp.MaxPacketUnchecked(longReadBytes)(f.client); err != nil {
			return nil, err
		}
	}
	go func() {
		_ = f.client.Wait() // Whatever was under way reports the cause.
		f.hasEnded.Store(true)
	}()
	f.Home, err = f.client.Getwd()
	return f, err
}

// HasEnded reports whether the server has closed the session.
func (f *FS) HasEnded() bool { return f.hasEnded.Load() }

// Elsewhere is the error of an allowed path that leads to another allowed one.
type Elsewhere struct{ Asked, Real string }

func (e *Elsewhere) Error() string {
	return fmt.Sprintf("%q leads through a link to %q", e.Asked, e.Real)
}

// A Place is where a path really leads.
type Place struct {
	Path string
	// Info is nil if nothing is there.
	Info fs.FileInfo
}

// Links says what to do with a link at the end of a path. Those before it are always followed.
type Links bool

// The values of Links.
const (
	FollowLast Links = true
	KeepLast   Links = false
)

// Resolve finds where name leads. Its refusal says nothing of what is there, or whether anything is.
func (f *FS) Resolve(name string, links Links) (Place, error) {
	place, err := f.walk(name, links)
	if !f.shows(place) {
		return Place{}, leadsOutside(name)
	}
	return place, err
}

func leadsOutside(name string) *preset.Refusal {
	return PathNotAllowed.Refuse("%s does not lead to one of the preset's sftp_allowed_paths", kind.Mention(name))
}

// shows reports whether a client may know of a place: one that is allowed, or a folder on the way to one.
func (f *FS) shows(place Place) bool {
	match := f.allowed.File
	if place.Info == nil {
		match = f.allowed.Folder
	} else if place.Info.IsDir() {
		match = f.allowed.Way
	}
	_, isShown := match(place.Path)
	_, unclean := Clean(place.Path)
	return isShown && unclean == nil
}

// walk reads the links itself, since some servers' own "realpath" only tidies the text. With an error, it returns
// the path that it was making for.
func (f *FS) walk(name string, links Links) (Place, error) {
	ahead := name
	for range maxLinks {
		segments := strings.Split(ahead, "/")
		if len(segments) > 2*maxDepth {
			break
		}
		steps := f.lookAlong(segments)
		last := len(steps) - 1
		i := slices.IndexFunc(steps, func(s step) bool { return s.err != nil || isLink(s.Info) })
		switch {
		case i < 0, i == last && steps[i].err == nil && links == KeepLast:
			return steps[last].Place, nil
		case i == last && errors.Is(steps[i].err, fs.ErrNotExist):
			return steps[last].Place, nil
		case steps[i].err != nil:
			return Place{Path: steps[last].Path}, steps[i].err
		}
		target, err := f.client.ReadLink(steps[i].Path)
		if err != nil {
			return Place{}, err
		}
		if !path.IsAbs(target) {
			target = withSlash(path.Dir(steps[i].Path)) + target
		}
		ahead = strings.Join(append([]string{strings.TrimSuffix(target, "/")}, segments[i+1:]...), "/")
	}
	return Place{Path: name}, InvalidPath.Refuse("%s leads through too many links", kind.Mention(name))
}

type step struct {
	Place
	err error
}

// lookAlong looks at the path so far after each segment, all in one round trip. The steps are true up to the first
// link, after which ".." no longer means the folder before.
func (f *FS) lookAlong(segments []string) []step {
	steps := make([]step, len(segments))
	var looks sync.WaitGroup
	reached := "/"
	for i, segment := range segments {
		reached = path.Join(reached, segment)
		s := &steps[i]
		s.Path = reached
		looks.Go(func() { s.Info, s.err = f.client.Lstat(s.Path) })
	}
	looks.Wait()
	return steps
}

func isLink(info fs.FileInfo) bool { return info.Mode()&fs.ModeSymlink != 0 }

// Look returns what is at exactly name, or nil if nothing is.
func (f *FS) Look(name string, links Links) (fs.FileInfo, error) {
	place, err := f.Resolve(name, links)
	if err == nil && place.Path != name {
		return nil, &Elsewhere{Asked: name, Real: place.Path}
	}
	return place.Info, err
}

// find is Look for something that must be there.
func (f *FS) find(name string, links Links) (fs.FileInfo, error) {
	info, err := f.Look(name, links)
	if err == nil && info == nil {
		return nil, fs.ErrNotExist
	}
	return info, err
}

// List returns what a client may know of in a folder, by name.
func (f *FS) List(ctx context.Context, folder string) ([]fs.FileInfo, error) {
	if _, err := f.find(folder, FollowLast); err != nil {
		return nil, err
	}
	entries, err := f.readDir(ctx, folder)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(entry fs.FileInfo) bool {
		return !f.shows(Place{path.Join(folder, entry.Name()), entry})
	})
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

func (f *FS) readDir(ctx context.Context, folder string) ([]fs.FileInfo, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	tooLarge := preset.TooLarge.Refuse("the list of %s is past the limit of 16 MiB", kind.Mention(folder))
	f.received.quota.Store(&quota{left: maxListBytes, spent: func() { stop(tooLarge) }})
	defer f.received.quota.Store(nil)
	entries, err := f.client.ReadDirContext(ctx, folder)
	if cause := context.Cause(ctx); cause != nil {
		return nil, cause
	}
	return entries, err
}

// A meter counts what a server sends against a quota, while there is one.
type meter struct {
	source io.Reader
	quota  atomic.Pointer[quota]
}

type quota struct {
	left  int
	spent func()
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.source.Read(p)
	if q := m.quota.Load(); q != nil {
		q.left -= n
		if q.left < 0 {
			q.spent()
		}
	}
	return n, err
}

// checkRegular refuses a FIFO or a device, which could hang the server or never end.
func checkRegular(name string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return InvalidPath.Refuse("%s is a folder", kind.Mention(name))
	case !info.Mode().IsRegular():
		return InvalidPath.Refuse("%s is not a regular file", kind.Mention(name))
	}
	return nil
}
