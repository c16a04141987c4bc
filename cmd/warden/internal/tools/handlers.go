package tools

import (
	"context"
	"errors"
	"strings"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

func (d *Door) listPresets(_ context.Context, client broker.Client, _ string, _ []byte) broker.Result {
	return d.Broker.ListPresets(client)
}

func (d *Door) proxyHTTP(ctx context.Context, client broker.Client, _ string, arguments []byte) broker.Result {
	call, err := parseCall(arguments)
	if errors.Is(err, errFieldsTooLarge) {
		return d.Broker.Reject(client, call, preset.TooLarge.Refuse("%v", err))
	}
	if err != nil {
		return d.Broker.Reject(client, call, preset.InvalidRequest.Refuse("%v", err))
	}
	return d.Broker.Do(ctx, client, call)
}

func (d *Door) listSecrets(_ context.Context, client broker.Client, name string, arguments []byte) broker.Result {
	var query, env string
	if err := readArguments(arguments, map[string]any{"query": &query, "env": &env}); err != nil {
		return d.Broker.RejectSecret(client, name, err)
	}
	return d.Broker.ListSecrets(client, query, env)
}

func (d *Door) status(_ context.Context, client broker.Client, _ string, _ []byte) broker.Result {
	return d.Broker.Status(client, d.Version)
}

func (d *Door) secretCall(ctx context.Context, client broker.Client, name string, arguments []byte) broker.Result {
	call := broker.SecretCall{Tool: name}
	var text *string
	targets := map[string]any{"name": &call.Name, "env": &call.Env}
	if name != broker.ToolGetSecret {
		targets["confirm"] = &call.Confirm
	}
	if name == broker.ToolSetSecret || name == broker.ToolRotateSecret {
		targets["value"], targets["generate"] = &text, &call.Generate
	}
	err := readArguments(arguments, targets)
	// Some models fill in every property, so an empty value beside generate is none.
	if err == nil && text != nil && (*text != "" || !call.Generate) {
		call.Value = new(keychain.Secret)
		*call.Value, err = keychain.ReadSecret(strings.NewReader(*text))
	}
	if err != nil {
		return d.Broker.RejectSecret(client, name, err)
	}
	return d.Broker.DoSecret(ctx, client, call)
}
