package setup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/secrets"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
)

// KindOfSecret returns the kind that a value is for: that of the secret's first preset, else the one that recognises
// the value, else the default. value may be unset.
func KindOfSecret(kinds kind.Set, policy *home.Policy, name string, value keychain.Secret) *kind.Kind {
	if k := kindOfFirstUser(policy, name); k != nil {
		return k
	}
	if at := slices.IndexFunc(kinds, func(k *kind.Kind) bool { return secrets.Recognises(k, value) }); at >= 0 {
		return kinds[at]
	}
	return kinds[0]
}

// kindOfFirstUser returns nil if no preset uses the secret.
func kindOfFirstUser(policy *home.Policy, name string) *kind.Kind {
	for _, user := range policy.Users(name) {
		if file, _ := policy.Preset(user); file.Preset != nil { // An unconfirmed preset has a kind too.
			return file.Kind
		}
	}
	return nil
}

// Prepare returns a value that a person has entered as the kind of the secret's first preset wants it stored. A value
// that no preset uses yet may be for anything, so it is left as it is until one is added.
func Prepare(policy *home.Policy, name string, value keychain.Secret, person kind.Person) (keychain.Secret, error) {
	k := kindOfFirstUser(policy, name)
	if k == nil {
		return value, nil
	}
	return secrets.Prepare(k, value, person)
}

// ParseTargets returns the targets that a person means by hosts. A host that does not start with a kind's type and
// "://" is read as usual reads it.
func ParseTargets(kinds kind.Set, usual *kind.Kind, hosts []string) ([]string, error) {
	var all []string
	for _, host := range hosts {
		k := usual
		if scheme, _, hasScheme := strings.Cut(strings.ToLower(strings.TrimSpace(host)), "://"); hasScheme {
			if k = kinds.Find(scheme); k == nil {
				k = kinds[0]
			}
		}
		if k.Setup.ParseTarget == nil {
			return nil, fmt.Errorf("is not for a secret of type %s, which goes to no host", k.Type)
		}
		targets, err := k.Setup.ParseTarget(host)
		if err != nil {
			return nil, err
		}
		all = append(all, targets...)
	}
	return all, nil
}
