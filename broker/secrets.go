package broker

import (
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// The tools that the setting mcp.secret_tools turns on.
const (
	ToolListSecrets  = "list_secrets"
	ToolStatus       = "status"
	ToolGetSecret    = "get_secret"
	ToolSetSecret    = "set_secret"
	ToolRotateSecret = "rotate_secret"
	ToolDeleteSecret = "delete_secret"
)

func (b *Broker) secretIntent(client Client, tool string) audit.Intent {
	intent := client.intent(tool)
	intent.Actor = b.home.Actor
	return intent
}

// secretPolicy returns the policy if the client has the secret tools.
func (b *Broker) secretPolicy(client Client, load func() (*home.Policy, error)) (*home.Policy, *preset.Refusal) {
	policy, err := load()
	switch {
	case err != nil:
		return nil, explain("", err)
	case !client.SecretTools:
		return nil, ToolDisabled.Refuse("this client does not have the secret tools")
	case !policy.Settings().MCP.SecretTools:
		return nil, ToolDisabled.Refuse("the user has not turned on mcp.secret_tools")
	default:
		return policy, nil
	}
}

// secretSummary has no place for a value, or for a command's arguments.
type secretSummary struct {
	home.SecretID
	Tags        []string  `json:"tags,omitempty"`
	Note        string    `json:"note,omitempty"`
	Origins     []string  `json:"origins,omitempty"`
	Presets     []string  `json:"presets,omitempty"`
	Rotated     time.Time `json:"rotated"`
	Revealable  bool      `json:"revealable"`
	FromCommand bool      `json:"from_command,omitzero"`
}

// ListSecrets describes the secrets in the client's environments, or in env.
func (b *Broker) ListSecrets(client Client, query, env string) Result {
	intent := b.secretIntent(client, ToolListSecrets)
	policy, refusal := b.secretPolicy(client, b.home.Unlocked)
	if refusal == nil && env != "" {
		intent.Env, refusal = client.ResolveEnv(policy, env)
	}
	if refusal != nil {
		return b.refuse(intent, refusal)
	}
	var all []secretSummary
	for _, s := range policy.SecretsFor(query, client.HasPreset) {
		if client.checkBounds(policy, s.Env) == nil && (env == "" || policy.Resolve(s.Name, intent.Env) == s.SecretID) {
			all = append(all, secretSummary{s.SecretID, s.Tags, s.Note, s.Origins, s.Presets, s.Rotated, s.Revealable, len(s.Command) > 0})
		}
	}
	return b.answer(intent, jsonResult(all))
}

// Status describes the home. It answers while locked, to say so.
func (b *Broker) Status(client Client, version string) Result {
	intent := b.secretIntent(client, ToolStatus)
	policy, refusal := b.secretPolicy(client, b.home.Policy)
	if refusal != nil {
		return b.refuse(intent, refusal)
	}
	return b.answer(intent, jsonResult(struct {
		Version     string   `json:"version"`
		Store       string   `json:"store"`
		ConfigFile  string   `json:"config_file"`
		AllowedEnvs []string `json:"allowed_envs"`
		DefaultEnv  string   `json:"default_env"`
		AllowWrite  bool     `json:"allow_write"`
		Locked      bool     `json:"locked"`
	}{
		version, policy.Store(), b.home.Path(home.ConfigFile), client.Envs(policy), client.defaultEnv(policy),
		policy.Settings().MCP.AllowWrite, policy.Locked(),
	}))
}
