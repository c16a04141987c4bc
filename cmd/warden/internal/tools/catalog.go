package tools

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
)

// A tool's schema is written out, flat and with one type a property: some clients drop every tool otherwise.
type tool struct {
	name, description     string
	properties            []string
	required              string
	takesEnv, secret      bool
	readOnly, destructive bool
	handle                func(d *Door, ctx context.Context, client broker.Client, name string, arguments []byte) broker.Result
}

const (
	nameProperty    = `"name":{"type":"string"}`
	confirmProperty = `"confirm":{"type":"boolean","description":"Must be true"}`
	valueProperties = `"value":{"type":"string"},"generate":{"type":"boolean","description":"In place of value: a random one that you never see"}`
)

var catalog = []tool{
	{
		name: broker.ToolListPresets, readOnly: true, handle: (*Door).listPresets,
		description: "List the APIs that you can call with proxy_http, and the methods and paths that each allows. " +
			`A path is exact or an anchored regex; the first matching rule decides, then allowed_paths. Approval "prompt" asks the user.`,
	},
	{
		name: broker.ToolProxyHTTP, takesEnv: true, destructive: true, handle: (*Door).proxyHTTP, required: `"preset","path"`,
		description: "Call an API through a preset. Warden adds the credential, which you never see or need. " +
			"On approval_pending, ask the user to approve, then repeat the same call.",
		properties: []string{
			`"preset":{"type":"string","description":"From list_presets"}`,
			`"path":{"type":"string","description":"After base_url, e.g. /user/repos"}`,
			`"method":{"type":"string","description":"Default GET"}`,
			`"query":{"type":"object","description":"Name to value; an array repeats the name"}`,
			`"headers":{"type":"object","description":"Accept, Content-Type and the like"}`,
			`"body":{"type":"string","description":"JSON or text. With a form or multipart Content-Type, a JSON object of fields; a file is {filename, text or base64}"}`,
			`"body_base64":{"type":"string","description":"A binary body"}`,
			`"fields":{"type":"array","items":{"type":"string"},"description":"Keep only these JSON fields, e.g. id, owner.login"}`,
			`"result":{"type":"string","description":"With offset or fields: read a cut result again"}`,
			`"offset":{"type":"integer"}`,
		},
	},
	{
		name: broker.ToolListSecrets, secret: true, takesEnv: true, readOnly: true, handle: (*Door).listSecrets,
		description: "List secrets' names, tags, notes and hosts. Never a value.", properties: []string{`"query":{"type":"string"}`},
	},
	{
		name: broker.ToolStatus, secret: true, readOnly: true, handle: (*Door).status,
		description: "Warden's version, store, environments, write policy and lock.",
	},
	{
		name: broker.ToolGetSecret, secret: true, takesEnv: true, readOnly: true, handle: (*Door).secretCall, required: `"name"`,
		description: "Read the value of a revealable secret. The user must approve each call. To call an API, use proxy_http instead.",
		properties:  []string{nameProperty},
	},
	{
		name: broker.ToolSetSecret, secret: true, takesEnv: true, handle: (*Door).secretCall, required: `"name","confirm"`,
		description: "Store a new secret; never overwrites. The user must approve.", properties: []string{nameProperty, valueProperties, confirmProperty},
	},
	{
		name: broker.ToolRotateSecret, secret: true, takesEnv: true, destructive: true, handle: (*Door).secretCall, required: `"name","confirm"`,
		description: "Replace a secret's value. The user must approve.", properties: []string{nameProperty, valueProperties, confirmProperty},
	},
	{
		name: broker.ToolDeleteSecret, secret: true, takesEnv: true, destructive: true, handle: (*Door).secretCall, required: `"name","confirm"`,
		description: "Delete a secret. The user must approve.", properties: []string{nameProperty, confirmProperty},
	},
}

func (t tool) describe(envs []string) *mcp.Tool {
	properties := strings.Join(t.properties, ",")
	if t.takesEnv && len(envs) > 0 { // an environment's name needs no escaping
		properties += `,"env":{"type":"string","description":"Environment: ` + strings.Join(envs, ", ") + `"}`
	}
	schema := `{"type":"object","properties":{` + properties + `}`
	if t.required != "" {
		schema += `,"required":[` + t.required + `]`
	}
	return &mcp.Tool{
		Name: t.name, Description: t.description, InputSchema: json.RawMessage(schema + "}"),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.readOnly, DestructiveHint: &t.destructive},
	}
}

// listWhatIsOffered makes tools/list follow the settings. A hidden tool is still refused by the broker.
func (d *Door) listWhatIsOffered(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			offer := d.Broker.Offer(d.Client(ctx))
			list.Tools, list.CacheScope = nil, "private"
			for _, t := range catalog {
				if !t.secret || offer.SecretTools {
					list.Tools = append(list.Tools, t.describe(offer.Envs))
				}
			}
		}
		return result, err
	}
}
