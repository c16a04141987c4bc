package home

import (
	"errors"
	"fmt"
	"time"

	"github.com/warden/warden/audit"
)

const anchorItem = "audit-anchor"

// anchors keeps the log's anchor in the home's store. It refuses at a path that a home has left, where the anchor
// belongs to a log that is now elsewhere.
type anchors struct{ home *Home }

func (a anchors) Load() (audit.Anchor, error) {
	if err := a.home.checkNotVacated(); err != nil {
		return audit.Anchor{}, err
	}
	var anchor audit.Anchor
	err := a.home.getState(anchorItem, &anchor)
	return anchor, err
}

func (a anchors) Save(anchor audit.Anchor) error {
	// The home may have been moved since Load, which would have made its log look cut short.
	if err := a.home.checkNotVacated(); err != nil {
		return err
	}
	return a.home.putState(anchorItem, anchor)
}

// AnchorLog keeps the tip of what this process has logged in the store. After an error, call it again later.
// Servers call it while they are idle too, so it also moves a pending lock into the store.
func (h *Home) AnchorLog() error {
	if h.pending.lastSeen() != nil {
		_, _ = h.Policy() // If the store fails, the lock stays pending until the next time.
	}
	if h.isBare() {
		return nil // The home was never set up or has been moved away, so no anchor belongs to this log.
	}
	if err := h.Log.Advance(anchors{h}); err != nil {
		return fmt.Errorf("the audit log's tip was not anchored: %w", err)
	}
	return nil
}

// VerifyLog checks the whole log against its anchor, and returns the log's last record and the anchor.
// After an error the caller must not present the log as whole.
func (h *Home) VerifyLog(progress func(done float64)) (audit.Mark, audit.Anchor, error) {
	anchor, err := anchors{h}.Load()
	if err != nil && !errors.Is(err, ErrNoStore) {
		return audit.Mark{}, anchor, fmt.Errorf("the log's anchor cannot be read: %w", err)
	}
	tip, err := h.Log.Verify(anchor, progress)
	return tip, anchor, err
}

func (h *Home) pruneIntent() audit.Intent {
	return audit.Intent{Action: "audit.prune", Client: h.Actor, Actor: h.Actor}
}

// PruneLog removes the log's segments that ended before a time. After an error it is safe to prune again.
func (h *Home) PruneLog(before time.Time) (removed int, err error) {
	if err := h.checkNotVacated(); err != nil {
		return 0, err
	}
	return h.Log.Prune(before, h.pruneIntent(), anchors{h})
}

// PruneWholeLog removes every record, and so also mends a log that was broken.
// After an error it is safe to prune again.
func (h *Home) PruneWholeLog() error {
	if err := h.checkNotVacated(); err != nil {
		return err
	}
	return h.Log.PruneAll(h.pruneIntent(), anchors{h})
}
