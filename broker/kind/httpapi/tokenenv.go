package httpapi

import (
	"slices"
	"strings"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

var (
	variableName  = preset.LazyRegexp(`^[A-Za-z_]\w*$`)
	tokenVariable = preset.LazyRegexp(`^[A-Z]\w*(TOKEN|KEY|SECRET|PASSWORD|_PAT)$`)
)

func (p *Rules) loadTokenEnv() error {
	for _, name := range preset.TrimAll(p.TokenEnv) {
		if !variableName().MatchString(name) {
			return tomlfile.Errorf("token_env", "an entry is not the name of an environment variable")
		}
	}
	return nil
}

// tokenVariables returns where programs look for the preset's token: token_env, and the secrets that are named like
// such a variable.
func (p *Rules) tokenVariables() []string {
	names := slices.Clone(p.TokenEnv)
	for _, secret := range p.secrets {
		if name := strings.ToUpper(secret); tokenVariable().MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}
