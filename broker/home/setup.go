package home

import (
	"fmt"
	"slices"

	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// ReadForSetup returns a plain value's entry for a preset that a person is adding, if it is bound to target, or would
// be by that preset.
func (p *Policy) ReadForSetup(name string, target preset.Target) (keychain.Entry, error) {
	if p.Varies(name) {
		return keychain.Entry{}, fmt.Errorf("secret %s %w", name, ErrEnvRequired)
	}
	id := SecretID{Name: name}
	entry, err := p.read(id)
	if err != nil {
		return keychain.Entry{}, err
	}
	if len(entry.Origins) > 0 && !slices.Contains(entry.Origins, target.Name) {
		return keychain.Entry{}, &UnboundError{Secret: id, Origin: target.Name, Bound: entry.Origins}
	}
	return entry, nil
}
