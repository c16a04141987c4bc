package home

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// Change is a difference between a file and what was confirmed.
type Change struct {
	// Name is a preset's, or ConfigFile.
	Name string
	// Before and After are the meaning as TOML, without comments; empty if there is none.
	Before, After string
	// Notes say what else confirming it does.
	Notes []string
	// Fault is why it cannot be confirmed.
	Fault error

	// apply holds the content that was shown, so a later edit does not come along.
	apply func(*tx) error
}

// Review is all that waits to be confirmed.
type Review struct {
	Changes []Change
	// Lost says why there is no confirmed copy, if there is none. Everything is then new.
	Lost error
	// Drops is what confirming gives up for good, since only the lost copy vouched for it.
	Drops []string
	// Afresh is for the caller to set, if the person has said that a home which left this path is gone for good.
	Afresh bool

	digest string
}

// Check returns a VacatedError if confirming would overwrite what a moved home may still need.
func (r Review) Check() error { return refuseIfVacated(r.Lost, r.Afresh) }

func refuseIfVacated(lost error, afresh bool) error {
	if _, isVacated := errors.AsType[*VacatedError](lost); isVacated && !afresh {
		return lost
	}
	return nil
}

// Review compares the files with what was confirmed. With names, it looks only at those.
func (h *Home) Review(names ...string) (review Review, err error) {
	err = h.exclusively(func() error {
		t, err := h.begin() // never committed: it shows what each change would bring
		if err != nil {
			return err
		}
		if err := t.recoverSecrets(); err != nil {
			return err
		}
		review = Review{Lost: t.lost, digest: t.Digest()}
		if t.lost != nil {
			review.Drops = t.drops()
		}
		all, err := h.PresetNames()
		if err != nil {
			return err
		}
		all = sortedSet(slices.AppendSeq(all, maps.Keys(t.manifest.Presets)))
		all = append([]string{ConfigFile}, all...)
		for _, name := range names {
			if !slices.Contains(all, name) {
				return UnknownPreset(name)
			}
		}
		for _, name := range all {
			if len(names) > 0 && !slices.Contains(names, name) {
				continue
			}
			if c, differs := t.compare(name); differs {
				if t.notes = nil; c.Fault == nil {
					c.Fault = c.apply(t)
				}
				c.Name, c.Notes = name, t.notes
				review.Changes = append(review.Changes, c)
			}
		}
		return nil
	})
	return review, err
}

// drops names what the lost manifest had and the new one lacks, as far as the manifest's file still tells.
func (t *tx) drops() []string {
	before := t.home.untrustedManifest()
	if before == nil {
		before = newManifest()
	}
	var keys, secrets []string
	for _, key := range before.Keys {
		keys = append(keys, fmt.Sprintf("%.64q", key.Name))
	}
	for key := range before.Secrets {
		if _, kept := t.manifest.Secrets[key]; !kept {
			secrets = append(secrets, fmt.Sprintf("%.130q", parseKey(key)))
		}
	}
	// The file may be an older one, so it cannot show that there were no keys.
	drops := []string{"any keys to the daemon, and their logins"}
	if len(keys) > 0 {
		drops[0] += ", including " + strings.Join(sortedSet(keys), ", ")
	}
	if len(secrets) > 0 {
		drops = append(drops, "the secrets that are not in this home's store: "+strings.Join(sortedSet(secrets), ", "))
	}
	return drops
}

func (t *tx) compare(name string) (Change, bool) {
	if name == ConfigFile {
		return t.compareSettings()
	}
	if err := preset.CheckName(name); err != nil {
		return Change{Fault: fmt.Errorf("rename the file: %w", err)}, true
	}
	var c Change
	confirmed := t.manifest.Presets[name].Digest
	file, err := t.home.readPreset(name)
	switch {
	case errors.Is(err, ErrUnknownPreset):
		c.apply = func(t *tx) error { t.forgetPreset(name); return nil }
	case err != nil:
		return Change{Fault: err}, true
	case file.digest == confirmed:
		return c, false
	default:
		c.apply = func(t *tx) error { return t.confirmPreset(file) }
		c.After, c.Fault = file.TOML()
	}
	// A copy that does not match its digest is not shown, so the preset appears as new.
	if data, err := readSmall(t.home.Path(confirmedDir, presetPath(name))); err == nil {
		if before, err := t.home.parsePreset(name, data); err == nil && before.digest == confirmed {
			c.Before, _ = before.TOML()
		}
	}
	return c, true
}

func (t *tx) compareSettings() (Change, bool) {
	file, err := t.home.readSettings()
	if err != nil {
		return Change{Fault: err}, true
	}
	c := Change{Before: t.Settings().String(), After: file.String(), apply: func(t *tx) error { t.confirmSettings(file); return nil }}
	return c, !reflect.DeepEqual(file.Settings, t.Settings())
}

// String returns the settings as TOML.
func (s Settings) String() string {
	text, _ := tomlfile.Encode(s)
	if s.CADigest != "" {
		text = "# SHA-256 of ca_file: " + s.CADigest + "\n" + text
	}
	return text
}

// Confirm puts the changes in review that have no fault into force.
func (h *Home) Confirm(review Review) error {
	sound := slices.DeleteFunc(slices.Clone(review.Changes), func(c Change) bool { return c.Fault != nil })
	var names []string
	for _, c := range sound {
		names = append(names, c.Name)
	}
	intent := audit.Intent{Action: "confirm", Detail: strings.Join(names, ", ")}
	if len(names) == 1 && names[0] != ConfigFile {
		intent.Preset, intent.Detail = names[0], ""
	}
	_, err := h.changeEvenIfLost(intent, func(t *tx) error {
		if err := refuseIfVacated(t.lost, review.Afresh); err != nil {
			return err
		}
		if t.Digest() != review.digest || (t.lost == nil) != (review.Lost == nil) {
			return errors.New("the policy changed while you were reading; run `warden confirm` again")
		}
		if err := t.recoverSecrets(); err != nil {
			return err
		}
		for _, c := range sound {
			if err := c.apply(t); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
