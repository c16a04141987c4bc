package secrets

import (
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// Recognises reports whether k takes a value that a person has entered for one of its own.
func Recognises(k *kind.Kind, value keychain.Secret) bool {
	return k.Setup.Recognises != nil && k.Setup.Recognises(value.Reveal())
}

// Prepare returns a value that a person has entered as k wants it stored.
func Prepare(k *kind.Kind, value keychain.Secret, person kind.Person) (keychain.Secret, error) {
	if k.Setup.Prepare == nil {
		return value, nil
	}
	prepared, err := k.Setup.Prepare(value.Reveal(), person)
	return keychain.NewSecret(prepared), err
}

// ReadEntered returns a value that a person has entered for the preset that they are adding.
func ReadEntered(value keychain.Secret) string { return value.Reveal() }

// ReadForSetup returns a stored value for a preset that is being added, if it may go to target.
func (r *Reader) ReadForSetup(policy *home.Policy, name string, target preset.Target) (string, error) {
	entry, err := policy.ReadForSetup(name, target)
	if err != nil {
		return "", err
	}
	value, err := r.valueOf(home.SecretID{Name: name}, entry)
	return value.Reveal(), err
}
