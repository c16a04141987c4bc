package home

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/natefinch/atomic"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/lockfile"
)

// A tx is one change in the making. Nothing is written until commit.
type tx struct {
	*Policy
	// lost is set if the manifest had to be started afresh.
	lost    bool
	unlocks bool
	files   map[string][]byte          // by path in the home; nil removes the file
	entries map[string]*keychain.Entry // secrets as they will be; nil if there is none
	dirty   map[string]bool            // which of entries to write
	// notes tell the person what came with the change.
	notes []string
}

func (t *tx) notef(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

// exclusively runs f while no other process changes the home.
func (h *Home) exclusively(f func() error) error {
	return lockfile.With(h.Path(lockFile), 15*time.Second, f)
}

// begin needs the lock. It first finishes, or discards, a change whose process died.
func (h *Home) begin() (*tx, error) {
	store, r, err := h.openStore()
	if err != nil {
		return nil, err
	}
	if err := h.publish(r); err != nil {
		return nil, err
	}
	m, err := h.readManifest(r)
	lost := errors.Is(err, ErrNoManifest)
	if lost {
		m = newManifest()
	} else if err != nil {
		return nil, err
	}
	return &tx{
		Policy: h.newPolicy(store, r, m), lost: lost,
		files: map[string][]byte{}, entries: map[string]*keychain.Entry{}, dirty: map[string]bool{},
	}, nil
}

// change logs and commits what edit does, and returns the notes that it left.
func (h *Home) change(intent audit.Intent, edit func(*tx) error) ([]string, error) {
	return h.changeEvenIfLost(intent, func(t *tx) error {
		if t.lost {
			return ErrNoManifest
		}
		return edit(t)
	})
}

func (h *Home) changeEvenIfLost(intent audit.Intent, edit func(*tx) error) (notes []string, err error) {
	intent.Client, intent.Actor = cmp.Or(intent.Client, h.Actor), h.Actor
	err = h.exclusively(func() error {
		t, err := h.begin()
		if err == nil {
			t.manifest.Serial++
			err = edit(t)
		}
		if err != nil {
			intent.Decision = audit.Refused
			_ = h.Log.Note(intent, failure(err)) // the refusal is the error to show
			return err
		}
		ref, err := h.Log.Begin(intent, true)
		if err != nil {
			return err
		}
		notes, err = t.notes, t.commit()
		if unlogged := h.Log.End(ref, failure(err)); unlogged != nil && err == nil {
			notes = append(notes, "The change was made, but "+unlogged.Error()+".")
		}
		return err
	})
	return notes, err
}

func failure(err error) audit.Outcome {
	if err == nil {
		return audit.Outcome{}
	}
	return audit.Outcome{Code: "failed", Error: err.Error()}
}

// commit stages the new files, and then writes the root: that one write decides
// whether the change happened. A secret's item is whole by itself, so it goes first.
func (t *tx) commit() error {
	h := t.home
	data, err := json.Marshal(t.manifest, json.Deterministic(true))
	if err != nil {
		return err
	}
	t.files[manifestFile] = data
	for name, content := range t.files {
		if content == nil {
			err = os.RemoveAll(h.Path(name))
		} else if err = os.MkdirAll(filepath.Dir(h.Path(stagingDir, name)), 0o700); err == nil {
			err = atomic.WriteFile(h.Path(stagingDir, name), bytes.NewReader(content))
		}
		if err != nil {
			return err
		}
	}
	for name := range t.dirty {
		if entry := t.entries[name]; entry == nil {
			err = t.store.Delete(name)
		} else {
			err = t.store.Put(name, *entry)
		}
		if err != nil {
			return err
		}
	}
	// Lock does not wait for a slow change, which must then not undo it.
	if _, now, err := h.openStore(); err != nil {
		return err
	} else if now.Locked && !t.unlocks {
		t.root.Locked = true
	}
	t.root.Manifest = digest(data)
	if err := t.store.PutState(rootItem, t.root); err != nil {
		return err
	}
	return h.publish(t.root)
}

// publish moves the staged files into place if r vouches for them, and clears them if not.
func (h *Home) publish(r root) error {
	staging := h.Path(stagingDir)
	staged, err := os.ReadFile(filepath.Join(staging, manifestFile))
	if err != nil || digest(staged) != r.Manifest {
		return os.RemoveAll(staging)
	}
	move := func(name string) error {
		if err := os.MkdirAll(filepath.Dir(h.Path(name)), 0o700); err != nil {
			return err
		}
		return atomic.ReplaceFile(filepath.Join(staging, name), h.Path(name))
	}
	err = fs.WalkDir(os.DirFS(staging), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == manifestFile {
			return err
		}
		return move(name)
	})
	if err == nil {
		err = move(manifestFile) // last, so that a crash before it leaves the job to be finished
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(staging)
}
