package home

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/warden/warden/preset"
)

// Change is a difference between a file and what was confirmed.
type Change struct {
	// Name is a preset's, or ConfigFile.
	Name string
	// Before and After are the meaning as TOML, without comments. Each is empty if there is none.
	Before, After string
	// Effects are what else confirming it does.
	Effects []Effect
	// Fault is why it cannot be confirmed.
	Fault error

	// apply holds the content that was shown, so that a later edit of the file does not come along.
	apply edit
}

// Review is all that waits to be confirmed.
type Review struct {
	Changes []Change
	// Lost says why there is no confirmed copy, if there is none. Everything is then new, and confirming drops all
	// keys to the daemon.
	Lost error
	// DroppedKeys and DroppedSecrets are what confirming gives up for good, as far as the lost manifest's file still
	// tells. Nothing vouches for these names.
	DroppedKeys    []string
	DroppedSecrets []string
	// Afresh is for the caller to set, if the person has said that a home which left this path is gone for good.
	Afresh bool

	// digest is that of the policy which the changes were compared with.
	digest string
}

// Review compares the files with what was confirmed. With names, it looks only at those. It changes nothing.
func (h *Home) Review(names ...string) (Review, error) {
	var review Review
	err := h.folder.exclusively(func() error {
		// This transaction is never committed. It shows what each change would bring.
		t, err := begin(h)
		if err != nil {
			return err
		}
		review, err = t.review(names)
		return err
	})
	return review, err
}

func (t *tx) review(only []string) (Review, error) {
	if err := t.recoverSecrets(); err != nil {
		return Review{}, err
	}
	review := Review{Lost: t.lost, digest: t.Digest()}
	if t.lost != nil {
		review.DroppedKeys, review.DroppedSecrets = t.dropped()
	}
	names, err := t.namesToReview(only)
	if err != nil {
		return Review{}, err
	}
	for _, name := range names {
		change, differs := t.compare(name)
		if !differs {
			continue
		}
		t.effects = nil
		if change.Fault == nil {
			change.Fault = change.apply(t)
		}
		change.Name = name
		change.Effects = t.effects
		review.Changes = append(review.Changes, change)
	}
	return review, nil
}

// namesToReview returns ConfigFile and each preset that has a file or is confirmed. If only has names, it keeps those.
func (t *tx) namesToReview(only []string) ([]string, error) {
	presets, err := t.home.PresetNames()
	if err != nil {
		return nil, err
	}
	presets = slices.AppendSeq(presets, maps.Keys(t.manifest.Presets))
	all := append([]string{ConfigFile}, sortedSet(presets)...)
	if len(only) == 0 {
		return all, nil
	}
	for _, name := range only {
		if !slices.Contains(all, name) {
			return nil, UnknownPreset(name)
		}
	}
	return slices.DeleteFunc(all, func(name string) bool { return !slices.Contains(only, name) }), nil
}

// dropped names what the lost manifest's file has and the new manifest lacks.
func (t *tx) dropped() (keys, secrets []string) {
	before := t.home.folder.untrustedManifest()
	if before == nil {
		return nil, nil
	}
	for _, key := range before.Keys {
		keys = append(keys, key.Name)
	}
	for key := range before.Secrets {
		if _, kept := t.manifest.Secrets[key]; !kept {
			secrets = append(secrets, parseKey(key).String())
		}
	}
	return sortedSet(keys), sortedSet(secrets)
}

func (t *tx) compare(name string) (change Change, differs bool) {
	if name == ConfigFile {
		return t.compareSettings()
	}
	return t.comparePreset(name)
}

func (t *tx) comparePreset(name string) (change Change, differs bool) {
	if err := preset.CheckName(name); err != nil {
		return Change{Fault: fmt.Errorf("rename the file: %w", err)}, true
	}
	file, err := t.home.presets.read(name)
	switch {
	case errors.Is(err, ErrUnknownPreset):
		change.apply = func(t *tx) error {
			t.forgetPreset(name)
			return nil
		}
	case err != nil:
		return Change{Fault: err}, true
	case file.digest == t.manifest.Presets[name].Digest:
		return Change{}, false
	default:
		change.apply = func(t *tx) error {
			t.warnIfUnasked(file)
			return t.confirmPreset(file)
		}
		change.After, change.Fault = file.TOML()
	}
	change.Before = t.confirmedText(name)
	return change, true
}

// warnIfUnasked spells out what one word of a difference can mean, since a review has no --confirm-auto.
func (t *tx) warnIfUnasked(file *presetFile) {
	var what string
	switch {
	case file.Approval == preset.Auto:
		what = "its calls"
	case file.Approval == preset.AutoReads:
		what = "its reads"
	case file.SkipsAsking():
		what = "some calls"
	default:
		return
	}
	t.note(Effect{Type: PresetWarning, Preset: file.Name, Detail: "lets " + what + " go out with nobody asked"})
}

// confirmedText returns a preset as it was confirmed. If the copy does not match its digest it returns "", so that the
// preset is shown as new, and a forged copy cannot hide a change.
func (t *tx) confirmedText(name string) string {
	data, err := readSmall(t.home.Path(confirmedPath(name)))
	if err != nil {
		return ""
	}
	file, err := t.home.presets.parse(name, data)
	if err != nil || file.digest != t.manifest.Presets[name].Digest {
		return ""
	}
	text, _ := file.TOML() // After an error the text is empty.
	return text
}

func (t *tx) compareSettings() (change Change, differs bool) {
	file, err := t.home.folder.readSettings()
	if err != nil {
		return Change{Fault: err}, true
	}
	change = Change{Before: t.Settings().String(), After: file.String()}
	change.apply = func(t *tx) error {
		t.confirmSettings(file)
		return nil
	}
	return change, !reflect.DeepEqual(file.Settings, t.Settings())
}
