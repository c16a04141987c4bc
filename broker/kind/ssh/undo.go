package ssh

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// An undoingConn can undo a run's work when a lock ends it. SSH cannot go on after a failed write, so while there is
// something to undo, a write that the last look refuses ends the run, and waits to go out just before the undoing.
// All that can go out so is what an upload had in flight, at most 2 MiB, for the file that the undoing removes.
type undoingConn struct {
	kind.KeptConn
	undo atomic.Pointer[undo]
}

type undo struct {
	cleanUp func()
	stop    context.CancelCauseFunc
	// settled is closed when the abort has begun, or there is nothing to undo any more.
	settled chan struct{}
	settle  func()
}

// onAbort implements files.Run.OnAbort. stop must lead to abortUndoing.
func (c *undoingConn) onAbort(cleanUp func(), stop context.CancelCauseFunc) (keep func()) {
	u := &undo{cleanUp: cleanUp, stop: stop, settled: make(chan struct{})}
	u.settle = sync.OnceFunc(func() { close(u.settled) })
	c.undo.Store(u)
	return func() {
		c.undo.Store(nil)
		u.settle()
	}
}

func (c *undoingConn) Write(p []byte) (int, error) {
	n, err := c.KeptConn.Write(p)
	refusal, isRefusal := errors.AsType[*preset.Refusal](err)
	u := c.undo.Load()
	if !isRefusal || u == nil {
		return n, err
	}
	u.stop(refusal)
	<-u.settled
	return c.KeptConn.Write(p)
}

// abortUndoing closes the connection, after the undoing if there is any.
func (c *undoingConn) abortUndoing() {
	u := c.undo.Load()
	if u == nil {
		_ = c.Close() // It may be closed already.
		return
	}
	defer u.settle()
	c.Abort(func() {
		u.settle()
		u.cleanUp()
	})
}
