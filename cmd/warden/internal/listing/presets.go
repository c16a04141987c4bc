package listing

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"
	"unicode"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
)

// WithNextStep adds the commands that a person may be told, and an agent may not.
func WithNextStep(err error) error {
	if unbound, ok := errors.AsType[*home.UnboundError](err); ok {
		return fmt.Errorf("%w; to allow it, enter the value again: `warden secret rotate %s --host %s`", err, unbound.Secret.Args(), unbound.Origin)
	}
	if moved, ok := errors.AsType[*home.MovedError](err); ok {
		return fmt.Errorf("%w; nothing is lost: move it back, or run `warden init --moved-from %s`",
			err, shellWord(moved.From))
	}
	if vacated, ok := errors.AsType[*home.VacatedError](err); ok {
		return fmt.Errorf("%w; if it was moved, run `warden --home NEW_PATH init --moved-from %s`, which loses nothing; "+
			"only if it is deleted for good, start again with `warden confirm --afresh`", err, shellWord(vacated.Dir))
	}
	switch {
	case errors.Is(err, home.ErrNotInKeychain):
		return fmt.Errorf("%w; if the home was moved, run `warden init --moved-from OLD_PATH`, which loses nothing; "+
			"otherwise start afresh with `warden confirm`", err)
	case errors.Is(err, home.ErrUnconfirmed), errors.Is(err, home.ErrNoManifest):
		return fmt.Errorf("%w; review it with `warden confirm`", err)
	case errors.Is(err, home.ErrUnknownPreset):
		return fmt.Errorf("%w; `warden preset list` shows them", err)
	default:
		return err
	}
}

// shellWord quotes a path for a command that a person will paste, if it needs that.
func shellWord(path string) string {
	if runtime.GOOS == "windows" {
		return `"` + path + `"`
	}
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-", r)
	}
	if !strings.ContainsFunc(path, special) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// State is ok, or why no call can go through a preset.
type State string

// The states.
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
	p, err := policy.Preset(name)
	if p.Preset == nil {
		return Preset{Summary: kind.Summary{Name: name}, State: Faulty, Fault: err.Error()}
	}
	summary, unencodable := p.Summary()
	if unencodable != nil {
		return Preset{Summary: kind.Summary{Name: name}, State: Faulty, Fault: unencodable.Error()}
	}
	about := p.Rules.About()
	listed := Preset{Summary: summary, Secrets: about.Secrets, State: OK, Address: about.Address, Warning: about.Warning}
	if err != nil {
		listed.State, listed.Fault = Unconfirmed, WithNextStep(err).Error()
	} else if err := policy.CheckSecrets(p.Preset); err != nil && !errors.Is(err, home.ErrEnvRequired) {
		listed.State, listed.Fault = NoSecret, WithNextStep(err).Error()
	} else if p.Expired(time.Now()) {
		listed.State = Expired
	}
	return listed
}
