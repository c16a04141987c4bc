// Package preset holds what every preset has, whatever its kind: the shared keys, approvals, environments, patterns
// and refusals. It knows no protocol.
package preset

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/warden/warden/preset/tomlfile"
)

// Version is the preset format that this release reads and writes.
const Version = 1

const (
	defaultResponseBytes = 32 << 10
	defaultTimeout       = 30
)

// Spec is the keys that every preset has. Its JSON is part of what a person confirms, so a new field must be left
// out when it is unset.
type Spec struct {
	Version     int    `toml:"version" json:"version"`
	Type        string `toml:"type" json:"type"`
	Description string `toml:"description,omitempty" json:"description,omitempty"`
	// Template is what the file was copied from, and TemplateState tells an upgrade what that held. No call reads them.
	Template      string `toml:"template,omitempty" json:"template,omitempty"`
	TemplateState string `toml:"template_state,omitempty" json:"template_state,omitempty"`

	Approval  Approval  `toml:"approval" json:"approval"`
	Window    int       `toml:"window,omitzero" json:"window,omitzero"`
	RateLimit int       `toml:"rate_limit,omitzero" json:"rate_limit,omitzero"`
	Expires   time.Time `toml:"expires,omitempty" json:"expires,omitzero"`

	MaxResponseBytes int `toml:"max_response_bytes,omitzero" json:"max_response_bytes,omitzero"`
	Timeout          int `toml:"timeout,omitzero" json:"timeout,omitzero"`

	// Overrides are by environment. They hold a kind's keys too, so the kind puts them into the JSON.
	Overrides map[string]Override `toml:"env,omitempty" json:"-"`
	Always    []Always            `toml:"always,omitempty" json:"always,omitempty"`
}

// Preset is a preset's shared keys as they are in one environment. Treat it as read-only once it is loaded.
type Preset struct {
	Name string
	// Env is empty for the preset as it is outside any environment.
	Env string
	Spec
	// Override holds the keys that the file sets for Env. A kind cleans those that are its own in place.
	Override Override

	// copies is how many times the preset is compiled: once, and once more for each environment's table.
	copies int
}

// Load decodes and cleans the shared keys of the preset called name. defaultType is its type if it names none.
func Load(name, defaultType string, decode func(into any) error) (*Preset, error) {
	p := &Preset{Name: name}
	if err := decode(&p.Spec); err != nil {
		return nil, err
	}
	p.Version = cmp.Or(p.Version, Version)
	if p.Version != Version {
		return nil, tomlfile.Errorf("version", "this warden reads version %d, not %d; upgrade it", Version, p.Version)
	}
	p.Type = cmp.Or(strings.ToLower(strings.TrimSpace(p.Type)), defaultType)
	p.Expires = p.Expires.UTC()
	for _, step := range []func() error{p.loadApproval, p.checkLimits, p.loadOverrides, p.loadAlways} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Preset) loadApproval() (err error) {
	p.Approval, err = ParseApproval(string(cmp.Or(p.Approval, Prompt)))
	return AtKey("approval", err)
}

func (p *Preset) checkLimits() error {
	return cmp.Or(
		CheckRange("window", p.Window, 24*60*60),
		CheckRange("rate_limit", p.RateLimit, 10_000),
		CheckRange("max_response_bytes", p.MaxResponseBytes, 1<<30),
		CheckRange("timeout", p.Timeout, 60*60),
	)
}

// CheckRange refuses a number that is negative or past most. Zero stands for a key that is left out.
func CheckRange(key string, value, most int) error {
	if value < 0 || value > most {
		return AtKey(key, fmt.Errorf("must be between 1 and %d", most))
	}
	return nil
}

// AtKey names the key that err is about, so that the user is told its line. It returns nil if err is nil.
func AtKey(key string, err error) error {
	if err == nil {
		return nil
	}
	return &tomlfile.KeyError{Key: key, Err: err}
}

// Expired reports whether the preset has run out at now.
func (p *Preset) Expired(now time.Time) bool { return !p.Expires.IsZero() && !now.Before(p.Expires) }

// CheckInForce refuses a preset that has expired, or is turned off.
func (p *Preset) CheckInForce(now time.Time) *Refusal {
	if p.Expired(now) {
		return PresetExpired.Refuse("preset %s expired at %s; ask the user if you still need it",
			Loggable(p.Name), Loggable(p.Expires.Format(time.RFC3339)))
	}
	if p.Approval.Denies() {
		return ApprovalDenied.Refuse("the user has turned preset %s off", Loggable(p.Name))
	}
	return nil
}

// ResponseLimit is the size at which a result is cut.
func (p *Preset) ResponseLimit() int { return cmp.Or(p.MaxResponseBytes, defaultResponseBytes) }

// TimeLimit is how long one call may take upstream.
func (p *Preset) TimeLimit() time.Duration {
	return time.Duration(cmp.Or(p.Timeout, defaultTimeout)) * time.Second
}

// Target is a place that a preset's secrets are bound to.
type Target struct {
	// Name is how a binding stores it and a person reads it, such as an origin, or a host and port.
	Name string
	// Address is the host and port that a connection to it goes to.
	Address string
	// Related marks another part of the same service. A new secret is bound to it too, but this preset cannot reach it.
	Related bool
}
