package httpapi

import (
	"slices"
	"strings"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

func (p *Rules) loadServerEnv() error {
	for _, name := range preset.TrimAll(p.ServerEnv) {
		if !variableName().MatchString(name) {
			return tomlfile.Errorf("server_env", "an entry is not the name of an environment variable")
		}
		if slices.Contains(p.tokenVariables(), name) {
			return tomlfile.Errorf("server_env", "%s is for the token's placeholder", name)
		}
	}
	return nil
}

// serverVariables gives each name in server_env the server's address: the base URL up to its last "/api/".
func (p *Rules) serverVariables() map[string]string {
	path := p.base.EscapedPath()
	if end := strings.LastIndex(path+"/", "/api/"); end >= 0 {
		path = path[:end]
	}
	variables := p.s3Variables()
	for _, name := range p.ServerEnv {
		variables[name] = p.Origin() + path
	}
	return variables
}
