// Package pace keeps a process on one processor while it has little to do. A call passes through several goroutines,
// and waking a thread for each costs a small call more than its checks do. Many calls at once, or much data, bring
// all the processors back.
package pace

import (
	"runtime"
	"sync"
	"time"
)

const (
	// fewCalls is the most calls in flight that one processor serves.
	fewCalls = 3
	// MuchData is how much must move within burstTime to take all the processors. That rate is above what a run of
	// small calls reaches, and far above a model's streamed answer.
	MuchData  = 1 << 20
	burstTime = 25 * time.Millisecond
	// quietTime is how long the process keeps all its processors after it last needed them.
	quietTime = 100 * time.Millisecond
)

var state struct {
	sync.Mutex
	// processors is how many the process began with.
	processors int
	// quietTimer is nil until Start.
	quietTimer *time.Timer

	calls int
	// burstBytes is how much has moved since burstStart.
	burstBytes int
	burstStart time.Time
}

// Start turns pacing on. It is for a process that serves one client, and must be called only once.
func Start() {
	state.Lock()
	defer state.Unlock()
	state.processors = runtime.GOMAXPROCS(0)
	state.quietTimer = time.AfterFunc(quietTime, useOneProcessor)
}

// Call counts a call until done is called.
func Call() (done func()) {
	countCalls(1)
	return func() { countCalls(-1) }
}

func countCalls(change int) {
	state.Lock()
	defer state.Unlock()
	wereMany := state.calls > fewCalls
	state.calls += change
	if wereMany || state.calls > fewCalls {
		useAllProcessorsLocked()
	}
}

// Held counts a message that is worked on whole. Only its own size matters, since a second processor does nothing for
// smaller ones that come one after the other.
func Held(size int) {
	if size >= MuchData {
		Moved(size)
	}
}

// Moved counts bytes that a stream or a tunnel has moved. A connection that is open and idle costs nothing.
func Moved(size int) {
	state.Lock()
	defer state.Unlock()
	if time.Since(state.burstStart) > burstTime {
		state.burstStart = time.Now()
		state.burstBytes = 0
	}
	state.burstBytes += size
	if state.burstBytes >= MuchData {
		state.burstBytes = 0
		useAllProcessorsLocked()
	}
}

func useAllProcessorsLocked() {
	if state.quietTimer == nil {
		return
	}
	runtime.GOMAXPROCS(state.processors)
	state.quietTimer.Reset(quietTime)
}

func useOneProcessor() {
	state.Lock()
	defer state.Unlock()
	if state.calls <= fewCalls {
		runtime.GOMAXPROCS(1)
	}
}
