package home

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// confirmPreset makes file the confirmed form of its preset.
func (t *tx) confirmPreset(file *presetFile) error {
	if err := t.bind(file.Preset); err != nil {
		return err
	}
	about := file.Rules.About()
	entry := confirmedPreset{
		Digest: file.digest, Added: t.manifest.Serial, Revision: rand.Text()[:8], Secrets: file.Secrets(),
		Login: about.Login, Bindings: bindings(file.Preset),
	}
	if file.Kind != t.home.Kinds[0] {
		entry.Type = file.Type
	}
	if before, ok := t.manifest.Presets[file.Name]; ok {
		entry.Added = before.Added
	}
	t.manifest.Presets[file.Name] = entry
	t.files[filepath.Join(confirmedDir, presetPath(file.Name))] = file.data
	if about.Warning != "" {
		t.notef("Warning: preset %s %s.", file.Name, about.Warning)
	}
	return nil
}

func (t *tx) forgetPreset(name string) {
	delete(t.manifest.Presets, name)
	t.files[filepath.Join(confirmedDir, presetPath(name))] = nil
}

func (t *tx) writePreset(name string, data []byte) error {
	file, err := t.home.parsePreset(name, data)
	if err != nil {
		return err
	}
	t.files[presetPath(name)] = data
	return t.confirmPreset(file)
}

// AddPreset writes and confirms a new preset.
func (h *Home) AddPreset(p *kind.Preset, data []byte) ([]string, error) {
	if err := preset.CheckName(p.Name); err != nil {
		return nil, err
	}
	intent := audit.Intent{Action: "preset.add", Preset: p.Name, Target: p.Rules.About().Address, Detail: "approval " + string(p.Approval)}
	return h.change(intent, func(t *tx) error {
		if _, err := os.Lstat(h.PresetPath(p.Name)); err == nil {
			return fmt.Errorf("preset %s already exists; remove it first, or edit %s and run `warden confirm`", p.Name, h.PresetPath(p.Name))
		}
		t.notef("Added preset %s.", p.Name)
		return t.writePreset(p.Name, data)
	})
}

// EditPreset changes a confirmed preset's file. It refuses one with a hand edit, which it would carry along unseen.
func (h *Home) EditPreset(intent audit.Intent, edit func(Confirmed, *tomlfile.File) error) ([]string, error) {
	return h.change(intent, func(t *tx) error { return t.editPreset(intent.Preset, edit) })
}

func (t *tx) editPreset(name string, edit func(Confirmed, *tomlfile.File) error) error {
	// The text that is edited must be the very text that is checked.
	file, err := t.home.readPreset(name)
	if err != nil {
		return err
	}
	current, err := t.confirmed(file)
	if err != nil {
		return err
	}
	text, err := tomlfile.Open(name+".toml", file.data)
	if err != nil {
		return err
	}
	if err := edit(current, text); err != nil {
		return err
	}
	return t.writePreset(name, text.Bytes())
}

// RemovePreset deletes a preset, whatever state it is in.
func (h *Home) RemovePreset(name string) ([]string, error) {
	if err := preset.CheckName(name); err != nil {
		return nil, err
	}
	return h.change(audit.Intent{Action: "preset.remove", Preset: name}, func(t *tx) error {
		_, confirmed := t.manifest.Presets[name]
		if _, err := os.Lstat(h.PresetPath(name)); err != nil && !confirmed {
			return UnknownPreset(name)
		}
		t.forgetPreset(name)
		t.files[presetPath(name)] = nil
		t.notef("Removed preset %s.", name)
		return nil
	})
}
