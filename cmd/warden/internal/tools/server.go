// Package tools is the MCP front door: the tools that an agent sees.
package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/preset"
)

// Schemas are written out, flat and with one type a property: some clients drop every tool otherwise.
var (
	listPresets = &mcp.Tool{
		Name: broker.ToolListPresets,
		Description: "List the APIs that you can call with proxy_http, and the methods and paths that each allows. " +
			`A path is exact or an anchored regex; the first matching rule decides, then allowed_paths. Approval "prompt" asks the user.`,
		InputSchema: json.RawMessage(`{"type":"object","properties":{}}`),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, DestructiveHint: new(false)},
	}
	proxyHTTP = &mcp.Tool{
		Name: broker.ToolProxyHTTP,
		Description: "Call an API through a preset. Warden adds the credential, which you never see or need. " +
			"On approval_pending, ask the user to approve, then repeat the same call.",
		InputSchema: json.RawMessage(`{"type":"object","required":["preset","path"],"properties":{
			"preset":{"type":"string","description":"From list_presets"},
			"path":{"type":"string","description":"After base_url, e.g. /user/repos"},
			"method":{"type":"string","description":"Default GET"},
			"query":{"type":"object","description":"Name to value; an array repeats the name"},
			"headers":{"type":"object","description":"Accept, Content-Type and the like"},
			"body":{"type":"string","description":"JSON or text. With a form or multipart Content-Type, a JSON object of fields; a file is {filename, text or base64}"},
			"body_base64":{"type":"string","description":"A binary body"},
			"fields":{"type":"array","items":{"type":"string"},"description":"Keep only these JSON fields, e.g. id, owner.login"},
			"result":{"type":"string","description":"With offset or fields: read a cut result again"},
			"offset":{"type":"integer"}}}`),
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(true)},
	}
)

// Door serves the tools to one client.
type Door struct {
	Broker *broker.Broker
	// Client lacks a name, which each request brings.
	Client  broker.Client
	Version string
	Warn    func(error)
}

// Server returns the MCP server. Its calls are cancelled when ctx ends.
func (d *Door) Server(ctx context.Context) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "warden", Version: d.Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	add := func(tool *mcp.Tool, handle func(context.Context, broker.Client, []byte) broker.Result) {
		server.AddTool(tool, func(call context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			call, cancel := context.WithCancel(call)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			return toolResult(handle(call, d.client(call, request), request.Params.Arguments)), nil
		})
	}
	add(listPresets, func(_ context.Context, client broker.Client, _ []byte) broker.Result {
		return d.Broker.ListPresets(client)
	})
	add(proxyHTTP, d.proxyHTTP)
	server.AddReceivingMiddleware(d.survivePanics, d.logUnknownTools, encodeOnce)
	return server
}

func (d *Door) proxyHTTP(ctx context.Context, client broker.Client, arguments []byte) broker.Result {
	call, err := parseCall(arguments)
	if err != nil {
		return d.Broker.Reject(client, call, preset.InvalidRequest.Refuse("%v", err))
	}
	return d.Broker.Do(ctx, client, call)
}

func (d *Door) client(ctx context.Context, request *mcp.CallToolRequest) broker.Client {
	client := d.Client
	client.Name = "unnamed"
	if info := request.ClientInfo(); info != nil && info.Name != "" {
		client.Name = fmt.Sprintf("%.64s", info.Name)
	}
	if token := request.Params.GetProgressToken(); token != nil {
		progress := &mcp.ProgressNotificationParams{ProgressToken: token, Message: "Waiting for the user's approval"}
		client.Waiting = func() {
			progress.Progress++
			_ = request.Session.NotifyProgress(ctx, progress) // a client that has gone is noticed elsewhere
		}
	}
	return client
}

func (d *Door) survivePanics(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		defer func() {
			if cause := recover(); cause != nil { // only its type is shown, since its text could hold anything
				d.Warn(fmt.Errorf("panic (%T) in %s; please report this:\n%s", cause, method, debug.Stack()))
				result, err = nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "warden: internal error; the request may have been sent"}
			}
		}()
		return next(ctx, method, request)
	}
}

// logUnknownTools records the calls that the SDK turns away before any handler sees them.
func (d *Door) logUnknownTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if call, ok := request.(*mcp.CallToolRequest); ok && err != nil {
			d.Broker.RejectTool(d.client(ctx, call), call.Params.Name)
		}
		return result, err
	}
}
