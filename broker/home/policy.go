package home

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/warden/warden/keychain"
)

// recheck bounds how long a change that did not touch the manifest's file can go unseen.
const recheck = 2 * time.Second

// Policy is what was confirmed, at one moment.
type Policy struct {
	home     *Home
	store    *keychain.Store
	root     root
	manifest *manifest
	index    index
}

func (h *Home) newPolicy(store *keychain.Store, r root, m *manifest) *Policy {
	return &Policy{home: h, store: store, root: r, manifest: m, index: m.newIndex()}
}

type cachedPolicy struct {
	policy *Policy
	err    error
	file   os.FileInfo
	read   time.Time
}

// ErrLocked means that a person has stopped all calls.
var ErrLocked = errors.New("the user has locked Warden")

// Policy returns the policy in force. A read of the store costs as much as ten
// calls, so it is skipped while the manifest's file stays as it was, which Lock sees to.
// If the policy cannot be read and a lock is known of, the error is also ErrLocked.
func (h *Home) Policy() (*Policy, error) {
	asked := time.Now()
	file, _ := os.Stat(h.Path(manifestFile))
	h.policyMu.Lock()
	defer h.policyMu.Unlock()
	c := &h.cached
	// Round(0) compares wall time too, which goes on while the machine sleeps.
	fresh := c.policy != nil && asked.Sub(c.read) < recheck && asked.Round(0).Sub(c.read.Round(0)) < recheck
	// Calls that queued behind a failing read share its error, and do not each wait in turn.
	failedMeanwhile := c.err != nil && c.read.After(asked)
	if !failedMeanwhile && (!fresh || !unchanged(c.file, file)) {
		c.policy, c.err = h.loadPolicy()
		c.file, c.read = file, time.Now()
	}
	return c.policy, c.err
}

func (h *Home) loadPolicy() (*Policy, error) {
	h.pending.lastSeen() // another process may move the lock into the store just after the root is read
	p, err := h.readPolicy()
	if err != nil {
		if h.pending.lastSeen() != nil && !errors.Is(err, ErrLocked) {
			err = fmt.Errorf("%w, and %w", ErrLocked, err)
		}
		return nil, err
	}
	h.lastManifest.Store(p.manifest)
	h.skipAnchor.Store(false)
	return p, nil
}

func (h *Home) readPolicy() (*Policy, error) {
	store, r, err := h.openStore()
	if err != nil {
		return nil, err
	}
	m, err := h.readManifest(r)
	if errors.Is(err, ErrNoManifest) {
		return h.recoverPolicy()
	}
	if err != nil {
		return nil, err
	}
	if h.pending.missingFrom(r) {
		r.Locked = true
		_ = h.storeLock() // if this fails, the lock stays pending
	}
	return h.newPolicy(store, r, m), nil
}

// recoverPolicy waits for a process that is between its two writes, or finishes the change of one that died there.
func (h *Home) recoverPolicy() (*Policy, error) {
	var t *tx
	err := h.exclusively(func() (err error) {
		t, err = h.begin()
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case t.lost == nil:
		return t.Policy, nil
	case t.Locked():
		return nil, fmt.Errorf("%w, and %w", ErrLocked, t.lost)
	default:
		return nil, t.lost
	}
}

// Unlocked returns the policy in force, or ErrLocked.
func (h *Home) Unlocked() (*Policy, error) {
	p, err := h.Policy()
	if err == nil && p.Locked() {
		return nil, ErrLocked
	}
	return p, err
}

// Locked reports whether a person has stopped all calls.
func (p *Policy) Locked() bool { return p.root.Locked }

// Digest changes whenever anything in the policy does, or a secret's value.
func (p *Policy) Digest() string { return p.root.Manifest }

// Settings returns the last confirmed settings.
func (p *Policy) Settings() Settings { return p.manifest.Settings }

// Store names where the secrets are.
func (p *Policy) Store() string { return p.store.String() }
