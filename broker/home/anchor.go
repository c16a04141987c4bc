package home

import (
	"errors"
	"fmt"
	"time"

	"github.com/warden/warden/audit"
)

// LogAnchor keeps the two ends of a home's log in its store, where an edit of the log's files cannot reach them.
type LogAnchor struct {
	home  *Home
	saved savedAnchor
}

// Advance anchors what this process has logged. After an error, call it again later.
// Servers call it while they are idle too, so it also moves a pending lock into the store.
func (a *LogAnchor) Advance() error {
	h := a.home
	if h.store.pending.lastSeen() != nil {
		_, _ = h.Policy() // If the store fails, the lock stays pending until the next time.
	}
	if h.folder.isBare() {
		return nil // The home was never set up or has been moved away, so no anchor belongs to this log.
	}
	if err := h.Log.Advance(a.saved); err != nil {
		return fmt.Errorf("the audit log's tip was not anchored: %w", err)
	}
	return nil
}

// Verify checks the whole log against its anchor, and returns the log's last record and the anchor.
// After an error the caller must not present the log as whole.
func (a *LogAnchor) Verify(progress func(done float64)) (audit.Mark, audit.Anchor, error) {
	anchor, err := a.saved.Load()
	if err != nil && !errors.Is(err, ErrNoStore) {
		return audit.Mark{}, anchor, fmt.Errorf("the log's anchor cannot be read: %w", err)
	}
	tip, err := a.home.Log.Verify(anchor, progress)
	return tip, anchor, err
}

// Prune removes the log's segments that ended before a time. After an error it is safe to prune again.
func (a *LogAnchor) Prune(before time.Time) (removed int, err error) {
	if err := a.home.store.checkNotVacated(); err != nil {
		return 0, err
	}
	return a.home.Log.Prune(before, a.pruneIntent(), a.saved)
}

// PruneAll removes every record, and so also mends a log that was broken. After an error it is safe to prune again.
func (a *LogAnchor) PruneAll() error {
	if err := a.home.store.checkNotVacated(); err != nil {
		return err
	}
	return a.home.Log.PruneAll(a.pruneIntent(), a.saved)
}

func (a *LogAnchor) pruneIntent() audit.Intent {
	return audit.Intent{Action: "audit.prune", Client: a.home.Actor, Actor: a.home.Actor}
}

// savedAnchor is the anchor's item in the store. It refuses at a path that a home has left, where the item belongs to
// a log that is now elsewhere.
type savedAnchor struct{ store *storeAccess }

func (s savedAnchor) Load() (audit.Anchor, error) {
	if err := s.store.checkNotVacated(); err != nil {
		return audit.Anchor{}, err
	}
	var anchor audit.Anchor
	err := s.store.getState(anchorItem, &anchor)
	return anchor, err
}

func (s savedAnchor) Save(anchor audit.Anchor) error {
	// The home may have been moved since Load, which would have made its log look cut short.
	if err := s.store.checkNotVacated(); err != nil {
		return err
	}
	return s.store.putState(anchorItem, anchor)
}
