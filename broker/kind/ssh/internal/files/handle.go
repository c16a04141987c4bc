package files

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/pkg/sftp"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
	"github.com/warden/warden/preset"
)

const replacesWhole = "Warden only replaces a file whole, so it cannot resume, append to or change a part of one"

// A handle is an open file. It is one pass through the pipeline, which does all its reads or writes until it is closed.
type handle struct {
	server *server
	// jobs takes the program's reads or writes to the pass, and is closed with the handle.
	jobs chan func() error
	// ended is closed when the pass is over. err is then its result.
	ended chan struct{}
	err   error
}

// begin starts the pass, and returns once that has called serve, or has failed.
func (h *handle) begin(verb, name string, act func(context.Context, Run) (kind.Outcome, error)) error {
	if err := h.server.takeRoom(verb, name); err != nil {
		return err
	}
	h.jobs = make(chan func() error)
	h.ended = make(chan struct{})
	go func() {
		defer close(h.ended)
		h.err = h.server.pass(&Request{verb: verb, paths: []string{name}}, act)
	}()
	if err := h.submit(func() error { return nil }); err != nil {
		h.server.freeRoom()
		return err
	}
	return nil
}

// serve does the jobs until the handle is closed, or one fails.
func (h *handle) serve(ctx context.Context, run Run) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case job, isOpen := <-h.jobs:
			if !isOpen {
				return nil
			}
			if err := job(); err != nil {
				return err
			}
			run.Moved()
		}
	}
}

// submit has the pass do job. If that fails, so does the pass, and every later job.
func (h *handle) submit(job func() error) error {
	result := make(chan error, 1)
	report := func() error {
		err := job()
		result <- err
		return err
	}
	select {
	case h.jobs <- report:
		if <-result == nil {
			return nil
		}
	case <-h.ended:
	}
	<-h.ended
	return h.server.status(h.err)
}

// close needs the server's lock.
func (h *handle) close() error {
	defer h.server.freeRoom()
	close(h.jobs)
	<-h.ended
	return h.server.status(h.err)
}

type download struct {
	handle
	blocks *blocks
}

// Fileread implements sftp.FileReader.
func (s *server) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	place, err := s.find(r.Filepath, remotefs.FollowLast)
	if err != nil {
		return nil, err
	}
	d := &download{handle: handle{server: s}}
	return d, d.begin(verbGet, place.Path, func(ctx context.Context, run Run) (kind.Outcome, error) {
		file, err := run.FS.Open(place.Path)
		if err != nil {
			return kind.Outcome{}, err
		}
		defer file.Close()
		d.blocks = newBlocks(file, run.Session.Scrubber())
		err = d.serve(ctx, run)
		return kind.Outcome{Streamed: d.blocks.given, Redactions: d.blocks.redactions}, err
	})
}

func (d *download) ReadAt(p []byte, offset int64) (n int, err error) {
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	err = d.submit(func() (err error) {
		n, err = d.blocks.read(p, offset)
		return err
	})
	if err == nil && n < len(p) {
		return n, io.EOF
	}
	return n, err
}

func (d *download) Close() error {
	d.server.mu.Lock()
	defer d.server.mu.Unlock()
	return d.close()
}

type upload struct {
	handle
	// name is the path as the program gave it.
	name   string
	remote *remotefs.Upload

	attributes remotefs.Attributes
	// size is the one that the program has set, if any.
	size *uint64
	// written counts the bytes that have come, and end is the offset after the furthest.
	written, end uint64
	// isAbandoned is set if the program has gone without closing the file.
	isAbandoned bool
}

// Filewrite implements sftp.FileWriter.
func (s *server) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	flags := r.Pflags()
	// Package sftp would take a read of such a handle for a write.
	if flags.Append || flags.Read || s.uploads[r.Filepath] != nil {
		return nil, s.reject(verbPut, r.Filepath, replacesWhole)
	}
	place, err := s.resolve(r.Filepath, remotefs.FollowLast)
	if err != nil {
		return nil, err
	}
	if place.Info == nil && !flags.Creat {
		return nil, sftp.ErrSSHFxNoSuchFile
	}
	newMode := fs.FileMode(0o666)
	if given := r.Attributes(); given != nil && r.AttrFlags().Permissions {
		newMode = given.FileMode().Perm()
	}
	u := &upload{handle: handle{server: s}, name: r.Filepath}
	err = u.begin(verbPut, place.Path, func(ctx context.Context, run Run) (_ kind.Outcome, err error) {
		if u.remote, err = run.FS.NewUpload(place.Path, flags.Excl); err != nil {
			return kind.Outcome{}, err
		}
		return kind.Outcome{}, replace(ctx, run, u.remote, newMode, func() (remotefs.Attributes, error) {
			if err := u.serve(ctx, run); err != nil {
				return remotefs.Attributes{}, err
			}
			return u.attributes, u.checkWhole(flags.Trunc)
		})
	})
	if err == nil {
		s.uploads[u.name] = u
	}
	return u, err
}

// checkWhole refuses an upload that is unfinished, or that was meant to leave some of the old content in place.
func (u *upload) checkWhole(wasTruncated bool) error {
	if u.isAbandoned {
		return errors.New("the program left before the end of the file, so nothing was changed")
	}
	var oldSize uint64
	if u.remote.Old != nil {
		oldSize = uint64(max(u.remote.Old.Size(), 0))
	}
	// scp says where the file ends, and sftp does not.
	if u.size == nil && u.server.greeting.seemsInterrupted(u.end, oldSize) {
		return preset.InvalidRequest.Refuse("the upload seems to have been interrupted, so nothing was changed; " +
			"if it was whole, send it with scp")
	}
	if wasTruncated {
		oldSize = 0
	}
	endsElsewhere := u.size != nil && *u.size != u.end
	leavesTail := u.size == nil && u.end < oldSize
	leavesGaps := oldSize > 0 && u.written != u.end
	if endsElsewhere || leavesTail || leavesGaps {
		return preset.InvalidRequest.Refuse(replacesWhole)
	}
	return nil
}

func (u *upload) WriteAt(p []byte, offset int64) (int, error) {
	u.server.mu.Lock()
	defer u.server.mu.Unlock()
	return len(p), u.submit(func() error {
		if offset < 0 {
			return preset.InvalidRequest.Refuse("the offset is past the end of any file")
		}
		u.written += uint64(len(p))
		u.end = max(u.end, uint64(offset)+uint64(len(p)))
		_, err := u.remote.WriteAt(p, offset)
		return err
	})
}

// TransferError implements sftp.TransferError. Close follows it.
func (u *upload) TransferError(error) { u.isAbandoned = true }

func (u *upload) Close() error {
	u.server.mu.Lock()
	defer u.server.mu.Unlock()
	delete(u.server.uploads, u.name)
	return u.close()
}
