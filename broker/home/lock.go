package home

import (
	"cmp"
	"time"

	"github.com/warden/warden/audit"
)

// lockPatience is how long the kill switch waits for the home's files.
const lockPatience = 2 * time.Second

// Lock stops every server at its next call. by is who asks, if it is not the actor.
func (h *Home) Lock(by string) error {
	done := make(chan error, 1)
	go func() {
		_, err := h.change(audit.Intent{Action: "lock", Client: by}, func(t *tx) error {
			t.root.Locked = true
			t.manifest.Locks++
			return nil
		})
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return nil
		}
	case <-time.After(lockPatience):
	}
	// A full disk, a stuck process or a spoiled file must not disarm it.
	store, r, err := h.openStore()
	if r.Locked = true; err == nil {
		err = store.PutState(rootItem, r)
	}
	if err != nil {
		return err
	}
	_ = h.Log.Note(audit.Intent{Action: "lock", Client: cmp.Or(by, h.Actor), Detail: "in the store alone"}, audit.Outcome{})
	time.Sleep(recheck) // by then every server has read the root again
	return nil
}

// Unlock lets calls go again.
func (h *Home) Unlock() error {
	_, err := h.change(audit.Intent{Action: "unlock"}, func(t *tx) error {
		if t.root.Locked {
			t.manifest.Locks++ // in case the lock was in the store alone
		}
		t.root.Locked, t.unlocks = false, true
		return nil
	})
	return err
}
