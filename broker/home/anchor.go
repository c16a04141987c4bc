package home

import (
	"errors"
	"fmt"
	"time"

	"github.com/warden/warden/audit"
)

const anchorItem = "audit-anchor"

// anchors keeps the log's anchor in the home's store.
type anchors struct{ *Home }

func (h anchors) Load() (anchor audit.Anchor, err error) {
	err = h.getState(anchorItem, &anchor)
	return anchor, err
}

func (h anchors) Save(anchor audit.Anchor) error { return h.putState(anchorItem, anchor) }

// AnchorLog keeps the tip of what this process has logged in the store.
// Servers call it while idle too, so it also moves a pending lock there.
func (h *Home) AnchorLog() error {
	if h.pending.look() != nil {
		_, _ = h.Policy() // a store that fails is tried again next time
	}
	if !h.hasManifest() && h.pinned.Load() == nil {
		return nil // never set up, so there is no store to write to
	}
	if err := h.Log.Advance(anchors{h}); err != nil {
		return fmt.Errorf("the audit log's tip was not anchored: %w", err)
	}
	return nil
}

// VerifyLog checks the whole log against its anchor, and returns both.
func (h *Home) VerifyLog(progress func(done float64)) (tip audit.Mark, anchor audit.Anchor, err error) {
	anchor, err = anchors{h}.Load()
	if err != nil && !errors.Is(err, ErrNoStore) {
		return tip, anchor, fmt.Errorf("the log's anchor cannot be read: %w", err)
	}
	tip, err = h.Log.Verify(anchor, progress)
	return tip, anchor, err
}

func (h *Home) pruning() audit.Intent {
	return audit.Intent{Action: "audit.prune", Client: h.Actor, Actor: h.Actor}
}

// PruneLog removes the log's segments that ended before a time.
func (h *Home) PruneLog(before time.Time) (removed int, err error) {
	return h.Log.Prune(before, h.pruning(), anchors{h})
}

// PruneWholeLog removes every record, and so also mends a log that was broken.
func (h *Home) PruneWholeLog() error { return h.Log.PruneAll(h.pruning(), anchors{h}) }
