package home

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/warden/warden/audit"
)

// ErrStaleUpgrade means that a preset has changed since its upgrade was worked out.
var ErrStaleUpgrade = errors.New("a preset changed while you were reading, so nothing was upgraded")

// A Replacement is a new file for a confirmed preset.
type Replacement struct {
	Name string
	// Old is the file that New was worked out from.
	Old, New []byte
}

// PresetText returns a confirmed preset with the very text that it was read from. The caller must not change it.
func (p *Policy) PresetText(name string) (Confirmed, []byte, error) {
	file, err := p.home.presets.read(name)
	if err != nil {
		return Confirmed{}, nil, err
	}
	confirmed, err := p.confirmed(file)
	return confirmed, file.data, err
}

func beforeUpgradePath(name string) string {
	return filepath.Join(draftsDir, name, "before-upgrade.toml")
}

// BeforeUpgradePath returns where a preset's file is kept as it was before its last upgrade, with the user's comments.
func (h *Home) BeforeUpgradePath(name string) string { return h.Path(beforeUpgradePath(name)) }

// UpgradePresets writes and confirms all of replacements in one transaction, or none of them.
func (h *Home) UpgradePresets(replacements []Replacement) ([]Effect, error) {
	var names []string
	for _, r := range replacements {
		names = append(names, r.Name)
	}
	intent := audit.Intent{Action: "preset.upgrade"}
	if len(names) == 1 {
		intent.Preset = names[0]
	} else {
		intent.Detail = strings.Join(names, ", ")
	}
	return h.change(intent, func(t *tx) error {
		for _, r := range replacements {
			if err := r.apply(t); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r Replacement) apply(t *tx) error {
	old, err := t.home.presets.parse(r.Name, r.Old)
	if err != nil {
		return err
	}
	if _, err := t.confirmed(old); err != nil {
		return ErrStaleUpgrade
	}
	file, err := t.home.presets.parse(r.Name, r.New)
	if err != nil {
		return err
	}
	t.files[beforeUpgradePath(r.Name)] = r.Old
	err = t.replacePreset(r.Old, file)
	if errors.Is(err, ErrStaleReview) {
		return ErrStaleUpgrade
	}
	return err
}
