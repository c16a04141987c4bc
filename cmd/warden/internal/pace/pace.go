// Package pace keeps a process on one processor while it has few calls. A call passes
// through several goroutines, and waking a thread for each costs more than its checks do.
package pace

import (
	"runtime"
	"sync"
	"time"
)

const (
	few   = 3
	quiet = 100 * time.Millisecond
)

var state struct {
	sync.Mutex
	calls int
	all   int         // the processors that the process began with
	calm  *time.Timer // nil until Start
}

// Start is for a process that serves one client.
func Start() {
	state.Lock()
	defer state.Unlock()
	state.all = runtime.GOMAXPROCS(0)
	state.calm = time.AfterFunc(quiet, func() {
		state.Lock()
		defer state.Unlock()
		if state.calls <= few {
			runtime.GOMAXPROCS(1)
		}
	})
}

// Call counts a call until done is called.
func Call() (done func()) {
	count(1)
	return func() { count(-1) }
}

func count(change int) {
	state.Lock()
	defer state.Unlock()
	before := state.calls
	if state.calls += change; state.calm != nil && max(before, state.calls) > few {
		runtime.GOMAXPROCS(state.all)
		state.calm.Reset(quiet)
	}
}
