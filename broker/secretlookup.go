package broker

import (
	"context"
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

func (s Scope) checkSecretTools(policy *home.Policy) *preset.Refusal {
	switch {
	case !s.SecretTools:
		return ToolDisabled.Refuse("this client does not have the secret tools")
	case !policy.Settings().MCP.SecretTools:
		return ToolDisabled.Refuse("the user has not turned on mcp.secret_tools")
	default:
		return nil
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
func (b *Broker) ListSecrets(ctx context.Context, client Client, query, env string) Result {
	find := func(policy *home.Policy, intent *audit.Intent) Result {
		refusal := client.checkSecretTools(policy)
		if refusal == nil && env != "" {
			intent.Env, refusal = client.ResolveEnv(policy, env)
		}
		if refusal != nil {
			return Result{Refusal: refusal}
		}
		var summaries []secretSummary
		for _, s := range policy.SecretsFor(query, client.HasPreset) {
			isWanted := env == "" || policy.Resolve(s.Name, intent.Env) == s.SecretID
			if isWanted && client.checkBounds(policy, s.Env) == nil {
				summaries = append(summaries, secretSummary{
					SecretID: s.SecretID, Tags: s.Tags, Note: s.Note, Origins: s.Origins, Presets: s.Presets,
					Rotated: s.Rotated, Revealable: s.Revealable, FromCommand: len(s.Command) > 0,
				})
			}
		}
		return jsonResult(summaries)
	}
	return b.run(ctx, client, &lookup{b.secretIntent(client, ToolListSecrets), find})
}

type status struct {
	Version     string   `json:"version"`
	Store       string   `json:"store"`
	ConfigFile  string   `json:"config_file"`
	AllowedEnvs []string `json:"allowed_envs"`
	DefaultEnv  string   `json:"default_env"`
	AllowWrite  bool     `json:"allow_write"`
	Locked      bool     `json:"locked"`
}

// Status describes the home.
func (b *Broker) Status(ctx context.Context, client Client, version string) Result {
	find := func(policy *home.Policy, _ *audit.Intent) Result {
		if refusal := client.checkSecretTools(policy); refusal != nil {
			return Result{Refusal: refusal}
		}
		return jsonResult(status{
			Version:     version,
			Store:       policy.Store(),
			ConfigFile:  b.home.Path(home.ConfigFile),
			AllowedEnvs: client.Envs(policy),
			DefaultEnv:  client.defaultEnv(policy),
			AllowWrite:  policy.Settings().MCP.AllowWrite,
			Locked:      policy.Locked(),
		})
	}
	return b.run(ctx, client, &lookup{b.secretIntent(client, ToolStatus), find})
}
