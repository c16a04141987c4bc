package home

import (
	"time"

	"github.com/warden/warden/audit"
)

// Lock stops every server at its next call.
func (h *Home) Lock() error {
	_, err := h.change(audit.Intent{Action: "lock"}, func(t *tx) error {
		t.root.Locked = true
		t.manifest.Locks++
		return nil
	})
	if err == nil {
		return nil
	}
	// A full disk or a spoiled file must not disarm the kill switch.
	if storeErr := h.lockInStore(); storeErr != nil {
		return storeErr
	}
	time.Sleep(recheck) // by then every server has read the root again
	return nil
}

// Unlock lets calls go again.
func (h *Home) Unlock() error {
	_, err := h.change(audit.Intent{Action: "unlock"}, func(t *tx) error {
		t.root.Locked = false
		return nil
	})
	return err
}

func (h *Home) lockInStore() error {
	store, r, err := h.openStore()
	if err != nil {
		return err
	}
	r.Locked = true
	if err := store.PutState(rootItem, r); err != nil {
		return err
	}
	_ = h.Log.Note(audit.Intent{Action: "lock", Client: h.Actor, Detail: "in the store alone"}, audit.Outcome{})
	return nil
}
