package listing

import (
	"errors"
	"time"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
)

// State is ok, or why no call can go through a preset.
type State string

// These are the states.
const (
	OK          State = "ok"
	Faulty      State = "faulty"
	Unconfirmed State = "unconfirmed"
	NoSecret    State = "no secret"
	Expired     State = "expired"
)

// Preset is a preset's file, usable or not.
type Preset struct {
	kind.Summary
	Secrets []string `json:"secrets"`
	State   State    `json:"state"`
	Fault   string   `json:"fault,omitempty"`
	// Address and Warning are as in kind.About.
	Address string `json:"-"`
	Warning string `json:"-"`
}

// Presets describes the presets called names.
func Presets(policy *home.Policy, names ...string) []Preset {
	all := make([]Preset, len(names))
	for i, name := range names {
		all[i] = describe(policy, name)
	}
	return all
}

func describe(policy *home.Policy, name string) Preset {
	p, confirmErr := policy.Preset(name)
	if p.Preset == nil {
		return faulty(name, confirmErr)
	}
	summary, err := p.Summary()
	if err != nil {
		return faulty(name, err)
	}
	about := p.Rules.About()
	listed := Preset{Summary: summary, Secrets: about.Secrets, Address: about.Address, Warning: about.Warning}
	secretErr := policy.CheckSecrets(p.Preset)
	switch {
	case confirmErr != nil:
		listed.State = Unconfirmed
		listed.Fault = WithNextStep(confirmErr).Error()
	case secretErr != nil && !errors.Is(secretErr, home.ErrEnvRequired):
		listed.State = NoSecret
		listed.Fault = WithNextStep(secretErr).Error()
	case p.Expired(time.Now()):
		listed.State = Expired
	default:
		listed.State = OK
	}
	return listed
}

func faulty(name string, fault error) Preset {
	return Preset{Summary: kind.Summary{Name: name}, State: Faulty, Fault: fault.Error()}
}
