// Package budget bounds the bytes that the calls of one process hold in memory.
//
// A call takes a share of Requests before it holds its request, and a share of Replies before it holds its reply.
// That order rules out deadlock: a call may wait for Replies while it has a share of Requests, but never the other
// way round, and never for a second share of a pool in which it has one.
package budget

import (
	"context"
	"math"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// free is the size that needs no share, so that a cancellation never waits.
	free = kib
	// heapLimit leaves room under 512 MiB for the program itself, and for the collector to lag.
	heapLimit = 320 * mib
)

// The process's pools. They count a body once, and are sized for the few copies that decoding and scrubbing make.
var (
	Requests = newPool(48 * mib)
	Replies  = newPool(32 * mib)
)

// LimitHeap has the collector run before garbage takes the process past its bound. A lower GOMEMLIMIT stays.
func LimitHeap() {
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), heapLimit))
}

var parsing sync.Mutex

// Parsing lets one large body be parsed at a time, since a form of short fields takes many times its size while it
// is. The caller must wait for no share before it calls done.
func Parsing(size int) (done func()) {
	if size <= 256*kib {
		return func() {}
	}
	parsing.Lock()
	return parsing.Unlock
}

// A Pool has a lane for each class of size, so that a body waits only behind those of its own class.
type Pool struct {
	lanes []*lane // smallest first
}

// A lane serves in the order of arrival.
type lane struct {
	largest, capacity int64
	room              *semaphore.Weighted
	waiting           atomic.Int64
}

func newPool(large int64) *Pool {
	return &Pool{lanes: []*lane{
		newLane(64*kib, 64*mib),
		newLane(mib, 16*mib),
		newLane(16*mib, large),
		newLane(math.MaxInt64, 32*mib), // No two of these fit, so they go one at a time.
	}}
}

func newLane(largest, capacity int64) *lane {
	return &lane{largest: largest, capacity: capacity, room: semaphore.NewWeighted(capacity)}
}

func (p *Pool) laneFor(size int64) *lane {
	i := 0
	for size > p.lanes[i].largest {
		i++
	}
	return p.lanes[i]
}

// A Pause stops a caller's clock while it waits its turn, and returns the function that starts it again.
type Pause func() (resume func())

// Reserve waits until size bytes may be held. It fails only when ctx ends. The caller must release the share.
func (p *Pool) Reserve(ctx context.Context, size int64) (*Share, error) {
	return p.reserve(ctx, size, nil)
}

func (p *Pool) reserve(ctx context.Context, size int64, pause Pause) (*Share, error) {
	if size <= free {
		return nil, nil
	}
	l := p.laneFor(size)
	size = min(size, l.capacity)
	if !l.room.TryAcquire(size) {
		if pause != nil {
			defer pause()()
		}
		l.waiting.Add(1)
		defer l.waiting.Add(-1)
		if l.room.Acquire(ctx, size) != nil {
			return nil, context.Cause(ctx)
		}
	}
	share := &Share{lane: l}
	share.size.Store(size)
	return share, nil
}

// A Share is the right to hold some bytes. A nil Share holds none, and all its methods work.
type Share struct {
	lane *lane
	size atomic.Int64
}

// Release gives the share back. It may be called more than once.
func (s *Share) Release() { s.Shrink(0) }

// Shrink gives back all but size bytes.
func (s *Share) Shrink(size int64) {
	if s == nil {
		return
	}
	for held := s.size.Load(); held > size; held = s.size.Load() {
		if s.size.CompareAndSwap(held, size) {
			s.lane.room.Release(held - size)
		}
	}
}

// UntilNeeded returns a context for a wait that may be long, such as one for a person. It ends with ctx, or once
// the wait has lasted a second and others are in line for the share's room.
func (s *Share) UntilNeeded(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if s == nil {
		return ctx, cancel
	}
	go func() {
		defer cancel()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
			if s.lane.waiting.Load() > 0 {
				return
			}
		}
	}()
	return ctx, cancel
}
