package secrets

import (
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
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

// ReadForSetup returns the value of an entry that the policy has given to the set-up of a preset.
func (r *Reader) ReadForSetup(id home.SecretID, entry keychain.Entry) (string, error) {
	value, err := r.valueOf(id, entry)
	return value.Reveal(), err
}
