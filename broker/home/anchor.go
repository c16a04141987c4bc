package home

import (
	"errors"
	"fmt"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
)

const anchorItem = "audit-anchor"

func (h *Home) loadAnchor() (audit.Anchor, error) {
	var anchor audit.Anchor
	store, err := h.knownStore()
	if err == nil {
		err = store.GetState(anchorItem, &anchor)
	}
	if errors.Is(err, keychain.ErrMissing) {
		return anchor, nil
	}
	return anchor, err
}

func (h *Home) saveAnchor(anchor audit.Anchor) error {
	store, err := h.knownStore()
	if err != nil {
		return err
	}
	return store.PutState(anchorItem, anchor)
}

// AnchorLog keeps the tip of what this process has logged in the store.
func (h *Home) AnchorLog() error {
	if !h.hasManifest() && h.pinned.Load() == nil {
		return nil // never set up, so there is no store to write to
	}
	if err := h.Log.Advance(h.loadAnchor, h.saveAnchor); err != nil {
		return fmt.Errorf("the audit log's tip was not anchored: %w", err)
	}
	return nil
}

// VerifyLog checks the whole log against its anchor, and returns its tip and the anchor's place.
func (h *Home) VerifyLog() (tip, anchored audit.Mark, err error) {
	anchor, err := h.loadAnchor()
	if err != nil && !errors.Is(err, ErrNoStore) {
		return tip, anchored, fmt.Errorf("the log's anchor cannot be read: %w", err)
	}
	tip, err = h.Log.Verify(anchor)
	return tip, anchor.Mark, err
}
