package home

import (
	"crypto/rand"
	"fmt"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// PresetExistsError is the refusal to overwrite a preset's file.
type PresetExistsError struct{ Name, Path string }

func (e *PresetExistsError) Error() string { return fmt.Sprintf("preset %s already exists", e.Name) }

// A PresetEdit changes text, which is the file of the preset current.
type PresetEdit func(current Confirmed, text *tomlfile.File) error

// AddPreset writes and confirms a new preset, whose file is data.
func (h *Home) AddPreset(p *kind.Preset, data []byte) ([]Effect, error) {
	if err := preset.CheckName(p.Name); err != nil {
		return nil, err
	}
	intent := audit.Intent{
		Action: "preset.add",
		Preset: p.Name,
		Target: p.Rules.About().Address,
		Detail: "approval " + string(p.Approval),
	}
	return h.change(intent, func(t *tx) error {
		if path := h.PresetPath(p.Name); exists(path) {
			return &PresetExistsError{Name: p.Name, Path: path}
		}
		t.note(Effect{Type: PresetAdded, Preset: p.Name})
		return t.writePreset(p.Name, data)
	})
}

// EditPreset changes and confirms the preset that intent names.
// It refuses one with a hand edit, which it would otherwise confirm unseen.
func (h *Home) EditPreset(intent audit.Intent, apply PresetEdit) ([]Effect, error) {
	return h.change(intent, func(t *tx) error { return t.editPreset(intent.Preset, apply) })
}

// RemovePreset deletes a preset, whatever state it is in.
func (h *Home) RemovePreset(name string) ([]Effect, error) {
	if err := preset.CheckName(name); err != nil {
		return nil, err
	}
	return h.change(audit.Intent{Action: "preset.remove", Preset: name}, func(t *tx) error {
		_, isConfirmed := t.manifest.Presets[name]
		if !isConfirmed && !exists(h.PresetPath(name)) {
			return UnknownPreset(name)
		}
		t.forgetPreset(name)
		t.files[presetPath(name)] = nil
		t.note(Effect{Type: PresetRemoved, Preset: name})
		return nil
	})
}

func (t *tx) editPreset(name string, apply PresetEdit) error {
	// The file is read once, since the text that is edited must be the very text that is checked.
	file, err := t.home.presets.read(name)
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
	if err := apply(current, text); err != nil {
		return err
	}
	return t.writePreset(name, text.Bytes())
}

func (t *tx) writePreset(name string, data []byte) error {
	file, err := t.home.presets.parse(name, data)
	if err != nil {
		return err
	}
	t.files[presetPath(name)] = data
	return t.confirmPreset(file)
}

// confirmPreset makes file the confirmed form of its preset, if its secrets may go where it sends them.
func (t *tx) confirmPreset(file *presetFile) error {
	if err := t.bind(file.Preset); err != nil {
		return err
	}
	about := file.Rules.About()
	record := confirmedPreset{
		Digest:   file.digest,
		Added:    t.manifest.Serial,
		Revision: rand.Text()[:8],
		Secrets:  file.Secrets(),
		Login:    about.Login,
		Bindings: bindings(file.Preset),
	}
	if defaultKind := t.home.Kinds[0]; file.Kind != defaultKind {
		record.Type = file.Type
	}
	if before, ok := t.manifest.Presets[file.Name]; ok {
		record.Added = before.Added
	}
	t.manifest.Presets[file.Name] = record
	t.files[confirmedPath(file.Name)] = file.data
	if about.Warning != "" {
		t.note(Effect{Type: PresetWarning, Preset: file.Name, Detail: about.Warning})
	}
	return nil
}

func (t *tx) forgetPreset(name string) {
	delete(t.manifest.Presets, name)
	t.files[confirmedPath(name)] = nil
}
