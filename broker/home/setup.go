package home

import (
	"fmt"
	"slices"

	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// ReadForSetup returns a plain value's entry for a preset that a person is adding, if it is bound to target, or would
// be by that preset.
func (p *Policy) ReadForSetup(id SecretID, target preset.Target) (keychain.Entry, error) {
	entry, err := p.InspectForSetup(id)
	if err != nil {
		return keychain.Entry{}, err
	}
	if len(entry.Origins) > 0 && !slices.Contains(entry.Origins, target.Name) {
		return keychain.Entry{}, &UnboundError{Secret: id, Origin: target.Name, Bound: entry.Origins}
	}
	return entry, nil
}

// InspectForSetup is ReadForSetup for a value that is to go nowhere, so its binding does not matter.
func (p *Policy) InspectForSetup(id SecretID) (keychain.Entry, error) {
	if id.Env == "" && p.Varies(id.Name) {
		return keychain.Entry{}, fmt.Errorf("secret %s %w", id.Name, ErrEnvRequired)
	}
	return p.read(id)
}
