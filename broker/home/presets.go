package home

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/warden/warden/broker/kind"
)

// ErrUnconfirmed means that a file does not say what a person confirmed.
var ErrUnconfirmed = errors.New("was added or changed outside Warden")

// Confirmed is a preset that may be used, under the policy that says so.
type Confirmed struct {
	*kind.Preset
	Policy *Policy
	// Stamp changes at each lock, and at each change to the preset but a new [[always]] or [[allow]] entry.
	Stamp string
}

// Preset returns the preset called name, if its file says what a person confirmed.
// With ErrUnconfirmed it returns what the file says, which the caller may show and must not use.
func (p *Policy) Preset(name string) (Confirmed, error) {
	file, err := p.home.presets.read(name)
	if err != nil {
		return Confirmed{}, err
	}
	return p.confirmed(file)
}

func (p *Policy) confirmed(file *presetFile) (Confirmed, error) {
	record := p.manifest.Presets[file.Name]
	if record.Digest != file.digest {
		p.home.presets.forget(file.Name) // An edit within one tick of the clock must not stay unseen.
		return Confirmed{Preset: file.Preset, Policy: p}, fmt.Errorf("preset %s %w", file.Name, ErrUnconfirmed)
	}
	stamp := strconv.FormatUint(p.manifest.Locks, 10) + "." + record.Revision
	return Confirmed{Preset: file.Preset, Policy: p, Stamp: stamp}, nil
}

// Usable returns the preset called name for a call, if it is confirmed. It may come under a newer policy than p.
func (p *Policy) Usable(name string) (Confirmed, error) {
	confirmed, err := p.Preset(name)
	if errors.Is(err, ErrUnconfirmed) {
		confirmed, err = p.presetAfterChange(name, err)
	}
	if err != nil {
		return Confirmed{}, err
	}
	return confirmed, nil
}

// presetAfterChange looks again at a preset that seemed unconfirmed, since one of Warden's own commands may have been
// between writing the preset and writing the manifest.
func (p *Policy) presetAfterChange(name string, unconfirmed error) (Confirmed, error) {
	// Taking the lock file waits for that command to finish.
	if err := p.home.folder.exclusively(func() error { return nil }); err != nil {
		return Confirmed{}, unconfirmed
	}
	latest, err := p.home.Unlocked()
	if err != nil {
		return Confirmed{}, err
	}
	return latest.Preset(name)
}

// DeletedPresets lists the presets that are confirmed, but not among files.
func (p *Policy) DeletedPresets(files []string) []string {
	confirmed := slices.Sorted(maps.Keys(p.manifest.Presets))
	return slices.DeleteFunc(confirmed, func(name string) bool { return slices.Contains(files, name) })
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
