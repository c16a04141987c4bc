package home

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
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

func newPolicy(h *Home, store *keychain.Store, r root, m *manifest) *Policy {
	return &Policy{home: h, store: store, root: r, manifest: m, index: newIndex(m)}
}

// Locked reports whether a person has stopped all calls.
func (p *Policy) Locked() bool { return p.root.Locked }

// Digest changes whenever anything in the policy does, or a secret's value.
func (p *Policy) Digest() string { return p.root.Manifest }

// Settings returns the last confirmed settings.
func (p *Policy) Settings() Settings { return p.manifest.Settings }

// Store names where the secrets are.
func (p *Policy) Store() string { return p.store.String() }

// policyCache spares calls the read of the store, which costs as much as ten of them.
type policyCache struct {
	manifestPath string

	mu     sync.Mutex
	policy *Policy
	err    error
	// file is the status that the manifest's file had just before the last read.
	file   os.FileInfo
	readAt time.Time

	// lastManifest is that of the last policy that could be read. It is read without mu.
	lastManifest atomic.Pointer[manifest]
}

// answers reports whether the last read can stand for one that was asked for at a time, when the manifest's file had
// the status file.
func (c *policyCache) answers(askedAt time.Time, file os.FileInfo) bool {
	if c.err != nil {
		// Calls that queued behind a failing read share its error, and do not each wait in turn.
		return c.readAt.After(askedAt)
	}
	age := askedAt.Sub(c.readAt)
	// Round(0) gives the time by the wall clock, which goes on while the machine sleeps.
	wallAge := askedAt.Round(0).Sub(c.readAt.Round(0))
	return c.policy != nil && age < recheck && wallAge < recheck && unchanged(c.file, file)
}

// Policy returns the policy in force. It reads the store again only after recheck, or when the manifest's file has
// changed, which Lock sees to. If the policy cannot be read and a lock is known of, the error is also ErrLocked.
func (h *Home) Policy() (*Policy, error) {
	askedAt := time.Now()
	c := &h.cache
	file := statOrNil(c.manifestPath)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.answers(askedAt, file) {
		c.policy, c.err = h.loadPolicy()
		c.file = file
		c.readAt = time.Now()
	}
	return c.policy, c.err
}

// Unlocked returns the policy in force, or ErrLocked.
func (h *Home) Unlocked() (*Policy, error) {
	p, err := h.Policy()
	if err != nil {
		return nil, err
	}
	if p.Locked() {
		return nil, ErrLocked
	}
	return p, nil
}

func (h *Home) loadPolicy() (*Policy, error) {
	// The marker is looked for first, since another process may move the lock into the store, and delete the marker,
	// just after the root is read.
	h.store.pending.lastSeen()
	p, err := h.readPolicy()
	if err == nil {
		h.cache.lastManifest.Store(p.manifest)
		h.store.givenUp.Store(false)
		return p, nil
	}
	if h.store.pending.lastSeen() != nil && !errors.Is(err, ErrLocked) {
		return nil, alsoLocked(err)
	}
	return nil, err
}

func (h *Home) readPolicy() (*Policy, error) {
	store, r, err := h.store.open()
	if err != nil {
		return nil, err
	}
	m, err := h.folder.readManifest(r)
	if errors.Is(err, ErrNoManifest) {
		return h.recoverPolicy()
	}
	if err != nil {
		return nil, err
	}
	if h.store.pending.missingFrom(r) {
		r.Locked = true
		_ = h.store.saveLock() // If this fails, the lock stays pending.
	}
	return newPolicy(h, store, r, m), nil
}

// recoverPolicy waits for a process that is between its two writes, or finishes the change of one that died there.
func (h *Home) recoverPolicy() (*Policy, error) {
	var t *tx
	err := h.folder.exclusively(func() (err error) {
		t, err = begin(h)
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case t.lost == nil:
		return t.Policy, nil
	case t.Locked():
		return nil, alsoLocked(t.lost)
	default:
		return nil, t.lost
	}
}

func alsoLocked(err error) error { return fmt.Errorf("%w, and %w", ErrLocked, err) }
