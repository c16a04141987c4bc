package home

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/warden/warden/preset"
)

// draftsDir has a folder for each preset that has been edited.
const draftsDir = "drafts"

// A Draft is a copy of a preset's file, which a person edits while the preset goes on working. It counts for nothing
// until its review is confirmed.
type Draft struct {
	// Path is the copy's.
	Path string

	home *Home
	name string
	// original is the preset's file as it was when the draft was opened.
	original []byte
}

// A DraftReview is what confirming a draft would do.
type DraftReview struct {
	// Review has one change, or none if the draft is the very file that is confirmed.
	Review
	// Overtaken is the preset's file if that has changed since the draft was opened, and is otherwise nil.
	// Confirming replaces it.
	Overtaken []byte
}

// NewDraft copies a preset's file, whether or not that is confirmed or loads.
func (h *Home) NewDraft(name string) (*Draft, error) {
	original, err := h.readPresetText(name)
	if err != nil {
		return nil, err
	}
	d := &Draft{home: h, name: name, original: original}
	d.Path, err = d.Keep("edit", original)
	return d, err
}

// ResumeDraft returns the draft of a preset that was saved last.
func (h *Home) ResumeDraft(name string) (*Draft, error) {
	original, err := h.readPresetText(name)
	if err != nil {
		return nil, err
	}
	d := &Draft{home: h, name: name, original: original}
	files, _ := fs.Glob(os.DirFS(d.dir()), "edit-*.toml") // The pattern is sound.
	var latest time.Time
	for _, file := range files {
		path := filepath.Join(d.dir(), file)
		if info := statOrNil(path); info != nil && info.ModTime().After(latest) {
			d.Path = path
			latest = info.ModTime()
		}
	}
	if d.Path == "" {
		return nil, fmt.Errorf("preset %s has no copy that was kept", name)
	}
	// Nothing says what the copy was made from, so a file that is newer counts as changed meanwhile.
	if info := statOrNil(h.PresetPath(name)); info != nil && info.ModTime().After(d.madeAt()) {
		d.original = nil
	}
	return d, nil
}

func (h *Home) readPresetText(name string) ([]byte, error) {
	if preset.CheckName(name) != nil {
		return nil, UnknownPreset(name)
	}
	data, err := readSmall(h.PresetPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, UnknownPreset(name)
	}
	return data, err
}

func (d *Draft) dir() string { return d.home.Path(filepath.Join(draftsDir, d.name)) }

// Keep writes data to a new file beside the draft, whose name starts with label, and returns its path.
func (d *Draft) Keep(label string, data []byte) (string, error) {
	if err := os.MkdirAll(d.dir(), 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(d.dir(), fmt.Sprintf("%s-%d-*.toml", label, time.Now().UnixMilli()))
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Close())
}

// madeAt reads the time that Keep put into the draft's name.
func (d *Draft) madeAt() time.Time {
	var millis int64
	_, _ = fmt.Sscanf(filepath.Base(d.Path), "edit-%d", &millis) // A file with no time counts as very old.
	return time.UnixMilli(millis + 1)
}

// HoldsWork reports whether something would be lost with the draft.
func (d *Draft) HoldsWork() bool {
	data, err := readSmall(d.Path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return !bytes.Equal(data, d.original)
}

// Discard deletes the copy.
func (d *Draft) Discard() {
	_ = os.Remove(d.Path) // A copy that stays does no harm.
}

// Review compares the draft with what is confirmed. Home.Confirm then writes it over the preset's file and confirms it,
// in one transaction.
func (d *Draft) Review() (DraftReview, error) {
	var review DraftReview
	err := d.home.folder.exclusively(func() error {
		// This transaction is never committed.
		t, err := begin(d.home)
		if err != nil {
			return err
		}
		if t.lost != nil {
			return t.lost
		}
		review, err = d.review(t)
		return err
	})
	return review, err
}

func (d *Draft) review(t *tx) (DraftReview, error) {
	current, err := d.home.readPresetText(d.name)
	if err != nil {
		return DraftReview{}, err
	}
	data, err := readSmall(d.Path)
	if err != nil {
		return DraftReview{}, err
	}
	review := DraftReview{Review: Review{digest: t.Digest()}}
	if !bytes.Equal(current, d.original) {
		if bytes.Equal(data, d.original) {
			return review, nil // The person changed nothing, and so has no wish to undo the other change.
		}
		review.Overtaken = current
	}
	change := Change{Name: d.name, Before: t.confirmedText(d.name)}
	file, err := d.home.presets.parse(d.name, data)
	if err != nil {
		change.Fault = err
		review.Changes = []Change{change}
		return review, nil //nolint:nilerr // The fault is part of the review.
	}
	if file.digest == t.manifest.Presets[d.name].Digest && bytes.Equal(data, current) {
		return review, nil
	}
	change.apply = func(t *tx) error {
		t.warnIfUnasked(file)
		return t.replacePreset(current, file)
	}
	if change.After, change.Fault = file.TOML(); change.Fault == nil {
		change.Fault = change.apply(t)
	}
	change.Effects = t.effects
	review.Changes = []Change{change}
	return review, nil
}

// replacePreset writes and confirms file, if the preset's file still holds expected.
func (t *tx) replacePreset(expected []byte, file *presetFile) error {
	current, err := t.home.readPresetText(file.Name)
	if err != nil {
		return err
	}
	if !bytes.Equal(current, expected) {
		return ErrStaleReview
	}
	before := t.manifest.Presets[file.Name]
	if err := t.writePreset(file.Name, file.data); err != nil {
		return err
	}
	if before.Digest == file.digest {
		t.keepRevision(file.Name, before.Revision) // Only comments or layout differ.
	}
	return nil
}
