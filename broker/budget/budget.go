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

	// maxFreeSize is the largest size that needs no share, so that a cancellation never waits.
	maxFreeSize = kib
	// maxParallelParse is the largest body that is parsed without waiting for a turn.
	maxParallelParse = 256 * kib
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
	current := debug.SetMemoryLimit(-1) // A negative limit changes nothing.
	debug.SetMemoryLimit(min(current, heapLimit))
}

var parsing sync.Mutex

// Parsing lets one large body be parsed at a time, since parsing a form of short fields takes many times its
// size. The caller must call done when it has finished, and must wait for no share before that.
func Parsing(size int) (done func()) {
	if size <= maxParallelParse {
		return func() {}
	}
	parsing.Lock()
	return parsing.Unlock
}

// A Pool has a lane for each class of size, so that a body waits only behind those of its own class.
type Pool struct {
	// lanes are in order of size, and the last takes any size.
	lanes []*lane
}

// A lane gives out the shares for one class of size, in the order of arrival.
type lane struct {
	// largest is the largest body that belongs here, and capacity is the most that all its shares can add up to.
	largest  int64
	capacity int64
	room     *semaphore.Weighted
	// waiting counts the calls that are in line.
	waiting atomic.Int64
}

// newPool returns a pool that has largeCapacity for the bodies between 1 and 16 MiB.
func newPool(largeCapacity int64) *Pool {
	return &Pool{lanes: []*lane{
		newLane(64*kib, 64*mib),
		newLane(mib, 16*mib),
		newLane(16*mib, largeCapacity),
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

// Reserve waits until size bytes may be held. The caller must release the share.
// It fails only when ctx ends, and the caller must then give up without reading the body.
func (p *Pool) Reserve(ctx context.Context, size int64) (*Share, error) {
	return p.reserve(ctx, size, nil)
}

func (p *Pool) reserve(ctx context.Context, size int64, pause Pause) (*Share, error) {
	if size <= maxFreeSize {
		return nil, nil
	}
	l := p.laneFor(size)
	size = min(size, l.capacity) // A body that is larger than its lane takes all of it.
	if err := l.acquire(ctx, size, pause); err != nil {
		return nil, err
	}
	share := &Share{lane: l}
	share.size.Store(size)
	return share, nil
}

// acquire takes size bytes of the lane's room. It pauses the caller's clock only if it has to wait.
func (l *lane) acquire(ctx context.Context, size int64, pause Pause) error {
	if l.room.TryAcquire(size) {
		return nil
	}
	if pause != nil {
		resume := pause()
		defer resume()
	}
	l.waiting.Add(1)
	defer l.waiting.Add(-1)
	if err := l.room.Acquire(ctx, size); err != nil {
		return context.Cause(ctx)
	}
	return nil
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
	for {
		held := s.size.Load()
		if held <= size {
			return
		}
		// The swap fails if another goroutine shrank the share first, so no byte is given back twice.
		if s.size.CompareAndSwap(held, size) {
			s.lane.room.Release(held - size)
			return
		}
	}
}

// UntilNeeded returns a context for a wait that may be long, such as one for a person. It ends with ctx, or once
// the wait has lasted a second and others are in line for the share's room. The caller must cancel it.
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
