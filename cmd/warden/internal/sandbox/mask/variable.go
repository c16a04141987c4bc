package mask

import (
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/credential"
)

// Variable returns the value that a command gets for one of the user's variables, or false if it gets none.
func (m Masker) Variable(name, value string) (string, bool) {
	// No program works without these, and a stored word may well be a part of them.
	isEssential := name == "PATH" || name == "HOME" || name == "PWD"
	secrets := credential.Join(m.find(name, value))
	if len(secrets) == 0 || isEssential || slices.Contains(m.Pass, name) {
		return value, true
	}
	isAllSecret := secrets[0] == span{End: len(value)}
	// Git refuses to start if one of its numbered values is missing.
	mustStay := strings.HasPrefix(name, "GIT_CONFIG_VALUE_") || namesPackageSource(name) && !isAllSecret
	if !mustStay {
		return "", false
	}
	for _, secret := range slices.Backward(secrets) {
		value = value[:secret.Start] + credential.Placeholder + value[secret.End:]
	}
	return value, true
}

// namesPackageSource reports whether a variable says where packages come from. Without it, a tool would ask the public
// registry for the user's private packages.
func namesPackageSource(name string) bool {
	name = strings.ToUpper(name)
	contains := func(word string) bool { return strings.Contains(name, word) }
	return slices.ContainsFunc([]string{"INDEX", "REGISTR", "MIRROR", "GOPROXY"}, contains) && !credential.IsName(name)
}
