package tools

import (
	"context"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// A tool is one entry of tools/list, and what answers a call of it.
type tool struct {
	name, description     string
	arguments             []kind.Argument
	readOnly, destructive bool
	isOffered             func(broker.Offer) bool
	handle                func(ctx context.Context, client broker.Client, arguments []byte) broker.Result
}

// catalog returns every tool that the door has, in the order in which they are listed.
func (d *Door) catalog() []tool {
	kinds := d.Broker.Kinds()
	all := []tool{{
		name: broker.ToolListPresets,
		description: "List the presets (APIs, servers) and what each allows. " +
			"A path or command is exact or an anchored regex; the first matching rule decides, then allowed_paths. " +
			`Approval "prompt" asks the user.`,
		arguments: listArguments,
		readOnly:  true,
		isOffered: func(broker.Offer) bool { return true },
		handle:    d.listPresets,
	}}
	for _, k := range kinds {
		for _, name := range k.ToolNames() {
			// Kinds may share a tool, which is listed once.
			if !slices.ContainsFunc(all, func(t tool) bool { return t.name == name }) {
				all = append(all, d.kindTool(k.Tool(name)))
			}
		}
	}
	return append(all, d.secretTools()...)
}

var listArguments = []kind.Argument{kind.NewArgument("name", "string", "One preset, in full")}

// listPresets ignores arguments that it does not know, since some clients make one up for a tool that requires none.
func (d *Door) listPresets(ctx context.Context, client broker.Client, object []byte) broker.Result {
	var name string
	arguments := kind.Arguments{}
	_ = kind.EachMember("the arguments", object, func(member string, value jsontext.Value) *preset.Refusal {
		arguments[member] = value
		return nil
	})
	if refusal := arguments.Decode("name", &name); refusal != nil {
		return d.Broker.Reject(client, broker.Call{Tool: broker.ToolListPresets}, refusal)
	}
	return d.Broker.ListPresets(ctx, client, strings.TrimSpace(name))
}

func (d *Door) kindTool(t *kind.Tool) tool {
	return tool{
		name:        t.Name,
		description: t.Description,
		arguments:   broker.ArgumentsOf(t),
		readOnly:    t.ReadOnly,
		destructive: !t.ReadOnly,
		isOffered:   func(offer broker.Offer) bool { return slices.Contains(offer.Tools, t.Name) },
		handle: func(ctx context.Context, client broker.Client, arguments []byte) broker.Result {
			return d.Broker.CallTool(ctx, client, t, arguments)
		},
	}
}

// describe returns the tool as it is listed in a home with these environments. With none, it has no env argument.
func (t tool) describe(envs []string) *mcp.Tool {
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, argument := range t.arguments {
		if argument.Name == broker.EnvArgument.Name {
			if len(envs) == 0 {
				continue
			}
			argument = kind.NewArgument(argument.Name, "string", "Environment: "+strings.Join(envs, ", "))
		}
		schema.Properties[argument.Name] = argument.Schema
		schema.PropertyOrder = append(schema.PropertyOrder, argument.Name)
		if argument.Required {
			schema.Required = append(schema.Required, argument.Name)
		}
	}
	return &mcp.Tool{
		Name:        t.name,
		Description: t.description,
		InputSchema: schema,
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.readOnly, DestructiveHint: &t.destructive},
	}
}

// listWhatIsOffered makes tools/list follow the settings and the presets. A tool that is not listed is still refused by
// the broker.
func (d *Door) listWhatIsOffered(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		list, isList := result.(*mcp.ListToolsResult)
		if err != nil || !isList {
			return result, err
		}
		offer := d.Broker.Offer(d.Client(ctx))
		list.CacheScope = "private"
		list.Tools = nil
		for _, t := range d.catalog() {
			if t.isOffered(offer) {
				list.Tools = append(list.Tools, t.describe(offer.Envs))
			}
		}
		return list, nil
	}
}
