// Package tools is the MCP front door: the tools that an agent sees.
package tools

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/pace"
)

// Door serves the tools.
type Door struct {
	Broker *broker.Broker
	// Client returns who makes a request. The request itself may bring the name.
	Client func(context.Context) broker.Client
	// Ended returns a context that ends when the front door gives a request up.
	Ended   func(context.Context) context.Context
	Version string
	Warn    func(error)
}

// Server returns the MCP server.
func (d *Door) Server() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "warden", Version: d.Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, t := range catalog {
		server.AddTool(t.describe(nil), func(call context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			defer pace.Call()()
			call, cancel := context.WithCancel(call)
			defer cancel()
			defer context.AfterFunc(d.Ended(call), cancel)()
			return toolResult(t.handle(d, call, d.client(call, request), t.name, request.Params.Arguments)), nil
		})
	}
	server.AddReceivingMiddleware(d.survivePanics, d.logUnknownTools, d.listWhatIsOffered, encodeOnce)
	return server
}

func (d *Door) client(ctx context.Context, request *mcp.CallToolRequest) broker.Client {
	client := d.Client(ctx)
	if client.Name == "" {
		client.Name = "unnamed"
		if info := request.ClientInfo(); info != nil && info.Name != "" {
			client.Name = fmt.Sprintf("%.64s", info.Name)
		}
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
