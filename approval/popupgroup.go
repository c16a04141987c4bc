package approval

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// groupGap is the longest pause between two questions of one group.
	groupGap = time.Second
	// maxPopups bounds what an agent can put on the screen by pacing its calls.
	maxPopups = 3
)

// A popupGroup is the questions that share one popup. A question that is alone in its group
// gets a popup with buttons. Once a second has joined, the group shows only the reminder.
type popupGroup struct {
	// The mutex of popupGroups guards members and lastJoined.
	members    int
	lastJoined time.Time
	// shared is closed by markShared when a second question joins.
	shared     chan struct{}
	markShared func()
	// remind shows the reminder at its first call only. Every call returns when the reminder has gone.
	remind        func() error
	clearReminder context.CancelFunc
}

func newPopupGroup(s screen, dir string) *popupGroup {
	ctx, cancel := context.WithCancel(context.Background())
	group := &popupGroup{shared: make(chan struct{}), clearReminder: cancel}
	group.markShared = sync.OnceFunc(func() { close(group.shared) })
	group.remind = sync.OnceValue(func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		// The reminder moves the other popups as it comes, and again as it goes.
		guard := popupGuard{dir: dir}
		guard.restart()
		defer guard.restart()
		return s.remind(ctx)
	})
	return group
}

// whileAlone returns a context that ends with ctx, or when a second question joins the group.
func (g *popupGroup) whileAlone(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-g.shared:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// awaitReminder shows the group's reminder, and returns when it has gone or ctx ends.
func (g *popupGroup) awaitReminder(ctx context.Context) error {
	gone := make(chan error, 1)
	go func() { gone <- g.remind() }()
	select {
	case err := <-gone:
		return err
	case <-ctx.Done():
		return nil
	}
}

// popupGroups holds the groups that have members, oldest first.
type popupGroups struct {
	mu     sync.Mutex
	groups []*popupGroup
}

// join adds a question to the newest group, or to a new one. The caller must leave the group afterwards.
func (p *popupGroups) join(s screen, dir string) *popupGroup {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.needsNewGroupLocked() {
		p.groups = append(p.groups, newPopupGroup(s, dir))
	}
	group := p.groups[len(p.groups)-1]
	group.lastJoined = time.Now()
	group.members++
	if group.members > 1 {
		group.markShared()
	}
	return group
}

func (p *popupGroups) needsNewGroupLocked() bool {
	if len(p.groups) == 0 {
		return true
	}
	newest := p.groups[len(p.groups)-1]
	return len(p.groups) < maxPopups && time.Since(newest.lastJoined) > groupGap
}

// leave takes a question out of its group. The last to leave clears the reminder, and waits until it has gone.
func (p *popupGroups) leave(group *popupGroup) {
	p.mu.Lock()
	group.members--
	isEmpty := group.members == 0
	if isEmpty {
		p.groups = slices.DeleteFunc(p.groups, func(other *popupGroup) bool { return other == group })
	}
	p.mu.Unlock()
	if isEmpty {
		group.clearReminder()
		_ = group.remind() // It shows nothing now, and the members have had any error.
	}
}
