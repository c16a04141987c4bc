package home

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// The ways in which a preset cannot be used.
var (
	ErrUnknownPreset = errors.New("there is no preset")
	ErrUnconfirmed   = errors.New("was added or changed outside Warden")
)

// BadPresetError means that a preset's file does not load.
type BadPresetError struct {
	Name string
	error
}

// Confirmed is a preset that may be used, under the policy that says so.
type Confirmed struct {
	*kind.Preset
	Policy *Policy
	// Stamp changes at each lock, and when the preset does, but for a new [[always]] entry.
	Stamp string
}

// presetFile is a file's content, parsed.
type presetFile struct {
	*kind.Preset
	data   []byte
	digest string
	info   os.FileInfo
}

func presetPath(name string) string { return filepath.Join(presetsDir, name+".toml") }

// PresetPath returns where the preset called name is kept.
func (h *Home) PresetPath(name string) string { return h.Path(presetPath(name)) }

func (h *Home) parsePreset(name string, data []byte) (*presetFile, error) {
	p, err := h.Kinds.Parse(name, data)
	if err != nil {
		return nil, BadPresetError{name, err}
	}
	sum, err := p.Digest()
	return &presetFile{Preset: p, data: data, digest: sum}, err
}

// UnknownPreset does not repeat a name that may be a token.
func UnknownPreset(name string) error {
	if preset.CheckName(name) != nil {
		return fmt.Errorf("%w of that name", ErrUnknownPreset)
	}
	return fmt.Errorf("%w called %q", ErrUnknownPreset, name)
}

// readPreset parses the file again only if it has changed.
func (h *Home) readPreset(name string) (*presetFile, error) {
	cached, known := h.presets.Load(name)
	if !known && preset.CheckName(name) != nil {
		return nil, UnknownPreset(name)
	}
	info, err := os.Stat(h.PresetPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		h.presets.Delete(name)
		return nil, UnknownPreset(name)
	}
	if file, ok := cached.(*presetFile); ok && unchanged(file.info, info) {
		return file, nil
	}
	data, err := readSmall(h.PresetPath(name))
	if err != nil {
		return nil, BadPresetError{name, err}
	}
	file, err := h.parsePreset(name, data)
	if err != nil {
		return nil, err
	}
	file.info = info
	h.presets.Store(name, file)
	return file, nil
}

// PresetNames lists the presets' files, confirmed or not.
func (h *Home) PresetNames() ([]string, error) {
	entries, err := os.ReadDir(h.Path(presetsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".toml"); ok && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// DeletedPresets lists the presets that are confirmed, but not among files.
func (p *Policy) DeletedPresets(files []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.manifest.Presets)), func(name string) bool { return slices.Contains(files, name) })
}

// Preset returns the preset called name, if its file says what a person confirmed.
// With ErrUnconfirmed it returns what the file says, to be shown and not used.
func (p *Policy) Preset(name string) (Confirmed, error) {
	file, err := p.home.readPreset(name)
	if err != nil {
		return Confirmed{}, err
	}
	return p.confirmed(file)
}

func (p *Policy) confirmed(file *presetFile) (Confirmed, error) {
	name := file.Name
	confirmed := p.manifest.Presets[name]
	if confirmed.Digest != file.digest {
		p.home.presets.Delete(name) // an edit within one clock tick must not stay unseen
		return Confirmed{Preset: file.Preset, Policy: p}, fmt.Errorf("preset %s %w", name, ErrUnconfirmed)
	}
	return Confirmed{Preset: file.Preset, Policy: p, Stamp: fmt.Sprintf("%d.%s", p.manifest.Locks, confirmed.Revision)}, nil
}

// Usable returns the preset called name for a call, if it is confirmed. It may come under a newer policy than p.
func (p *Policy) Usable(name string) (Confirmed, error) {
	confirmed, err := p.Preset(name)
	if errors.Is(err, ErrUnconfirmed) {
		confirmed, err = p.home.presetAfterChange(name, err)
	}
	if err != nil {
		return Confirmed{}, err
	}
	return confirmed, nil
}

// presetAfterChange looks again at a preset that seemed unconfirmed, since one of Warden's own commands may have been
// between writing the preset and writing the manifest.
func (h *Home) presetAfterChange(name string, unconfirmed error) (Confirmed, error) {
	if err := h.exclusively(func() error { return nil }); err != nil {
		return Confirmed{}, unconfirmed
	}
	policy, err := h.Unlocked()
	if err != nil {
		return Confirmed{}, err
	}
	return policy.Preset(name)
}

// PresetsOfOtherKinds lists the confirmed presets that are not of the default kind. It reads no file.
func (p *Policy) PresetsOfOtherKinds() []string {
	var names []string
	for name, confirmed := range p.manifest.Presets {
		if confirmed.Type != "" {
			names = append(names, name)
		}
	}
	return names
}
