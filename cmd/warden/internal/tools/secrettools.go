package tools

import (
	"cmp"
	"context"
	"strings"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// secretTools returns the tools that the setting mcp.secret_tools turns on.
func (d *Door) secretTools() []tool {
	var (
		name     = kind.NewArgument("name", "string", "").Require()
		value    = kind.NewArgument("value", "string", "")
		generate = kind.NewArgument("generate", "boolean", "In place of value: a random one that you never see")
		confirm  = kind.NewArgument("confirm", "boolean", "Must be true").Require()
		query    = kind.NewArgument("query", "string", "")
		env      = broker.EnvArgument
	)
	all := []tool{
		{
			name:        broker.ToolListSecrets,
			readOnly:    true,
			arguments:   []kind.Argument{query, env},
			description: "List secrets' names, tags, notes and hosts. Never a value.",
		},
		{
			name:        broker.ToolStatus,
			readOnly:    true,
			description: "Warden's version, store, environments, write policy and lock.",
		},
		{
			name:      broker.ToolGetSecret,
			readOnly:  true,
			arguments: []kind.Argument{name, env},
			description: "Read the value of a revealable secret. The user must approve each call. " +
				"To call an API, use proxy_http instead.",
		},
		{
			name:        broker.ToolSetSecret,
			arguments:   []kind.Argument{name, value, generate, confirm, env},
			description: "Store a new secret; never overwrites. The user must approve.",
		},
		{
			name:        broker.ToolRotateSecret,
			destructive: true,
			arguments:   []kind.Argument{name, value, generate, confirm, env},
			description: "Replace a secret's value. The user must approve.",
		},
		{
			name:        broker.ToolDeleteSecret,
			destructive: true,
			arguments:   []kind.Argument{name, confirm, env},
			description: "Delete a secret. The user must approve.",
		},
	}
	for i, t := range all {
		all[i].isOffered = func(offer broker.Offer) bool { return offer.SecretTools }
		all[i].handle = func(ctx context.Context, client broker.Client, arguments []byte) broker.Result {
			return d.callSecretTool(ctx, client, t, arguments)
		}
	}
	return all
}

// callSecretTool reads the arguments of t from a JSON object, and hands the call to the broker.
func (d *Door) callSecretTool(ctx context.Context, client broker.Client, t tool, object []byte) broker.Result {
	if t.name == broker.ToolStatus {
		return d.Broker.Status(ctx, client, d.Version)
	}
	call := broker.SecretCall{Tool: t.name}
	var query string
	var value *string
	arguments, badNames := kind.ReadArguments(object, t.arguments)
	refusal := cmp.Or(
		badNames,
		arguments.Decode("query", &query),
		arguments.Decode("env", &call.Env),
		arguments.Decode("name", &call.Name),
		arguments.Decode("value", &value),
		arguments.Decode("generate", &call.Generate),
		arguments.Decode("confirm", &call.Confirm),
	)
	if refusal != nil {
		return d.Broker.RejectSecret(client, t.name, refusal)
	}
	if t.name == broker.ToolListSecrets {
		return d.Broker.ListSecrets(ctx, client, query, call.Env)
	}
	// Some models fill in every property, so an empty value beside generate is none.
	if value != nil && (*value != "" || !call.Generate) {
		secret, err := keychain.ReadSecret(strings.NewReader(*value))
		if err != nil {
			return d.Broker.RejectSecret(client, t.name, preset.InvalidRequest.Refuse("%v", preset.Loggable(err)))
		}
		call.Value = &secret
	}
	return d.Broker.DoSecret(ctx, client, call)
}
