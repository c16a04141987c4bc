// Package tools holds the MCP tools that an agent sees, for the doors that speak MCP.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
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
	// Ended returns a context that ends when the transport gives a request up.
	Ended   func(context.Context) context.Context
	Version string
	Warn    func(error)

	server *mcp.Server
}

// maxRunning is how many calls a process works on at once, whichever connections they came by.
const maxRunning = 1024

// running has a token for each call that is being worked on.
var running = make(chan struct{}, maxRunning)

// Server returns the MCP server. Its transport must pass each message through Receive.
func (d *Door) Server() *mcp.Server {
	d.server = mcp.NewServer(&mcp.Implementation{Name: "warden", Version: d.Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	// The SDK only routes calls by these entries, and would encode and decode each real schema as the server starts.
	// A client gets the real ones from listWhatIsOffered.
	anyObject := json.RawMessage(`{"type":"object"}`)
	for _, t := range d.catalog() {
		d.server.AddTool(&mcp.Tool{Name: t.name, InputSchema: anyObject}, d.handler(t))
	}
	d.server.AddReceivingMiddleware(growStackEarly, d.survivePanics, d.logUnknownTools, d.listWhatIsOffered, encodeOnce)
	return d.server
}

// handler runs t when a place among the running calls is free. A call that ends before that is only logged.
func (d *Door) handler(t tool) mcp.ToolHandler {
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		done := pace.Call()
		defer done()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		ended := d.Ended(ctx)
		stopWatching := context.AfterFunc(ended, cancel)
		defer stopWatching()
		select {
		case running <- struct{}{}:
			defer func() { <-running }()
		case <-ctx.Done():
		}
		exchange := exchangeOf(ctx, request)
		result := exchange.run(d.client(ctx, request), func(client broker.Client, arguments []byte) broker.Result {
			// The end of ended reaches ctx only a moment later.
			if ctx.Err() != nil || ended.Err() != nil {
				refusal := broker.Cancelled.Refuse("the call was cancelled before its turn; nothing was sent")
				return d.Broker.RejectCall(client, t.name, refusal)
			}
			return t.handle(ctx, client, arguments)
		})
		return exchange.answer(result), nil
	}
}

// named gives a client that has no name from its door the one that it gave itself.
func named(client broker.Client, info *mcp.Implementation) broker.Client {
	if client.Name == "" && info != nil {
		client.Name = fmt.Sprintf("%.64s", info.Name)
	}
	client.Name = cmp.Or(client.Name, "unnamed")
	return client
}

// sessionClient is for a message that the SDK did not decode. A door that names no client has only one session.
func (d *Door) sessionClient(ctx context.Context) broker.Client {
	var info *mcp.Implementation
	for session := range d.server.Sessions() {
		if params := session.InitializeParams(); params != nil {
			info = params.ClientInfo
		}
	}
	return named(d.Client(ctx), info)
}

// client returns who makes a call. One that asks for progress is told when it waits for a person.
func (d *Door) client(ctx context.Context, request *mcp.CallToolRequest) broker.Client {
	client := named(d.Client(ctx), request.ClientInfo())
	if token := request.Params.GetProgressToken(); token != nil {
		progress := &mcp.ProgressNotificationParams{ProgressToken: token, Message: "Waiting for the user's approval"}
		client.Waiting = func() {
			progress.Progress++
			_ = request.Session.NotifyProgress(ctx, progress) // The transport notices a client that has gone.
		}
	}
	return client
}

// survivePanics answers a request that panics with an error, so that the other calls go on.
func (d *Door) survivePanics(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (result mcp.Result, err error) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			// Only its type is shown, since its text could hold a secret.
			d.Warn(fmt.Errorf("panic (%T) in %s; please report this:\n%s", cause, method, debug.Stack()))
			err = &jsonrpc.Error{
				Code:    jsonrpc.CodeInternalError,
				Message: "warden: internal error; the request may have been sent",
			}
		}()
		return next(ctx, method, request)
	}
}

// logUnknownTools takes over the duty of logging a call that the SDK has decoded. A tool logs its own calls.
func (d *Door) logUnknownTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		call, ok := request.(*mcp.CallToolRequest)
		if !ok {
			return result, err
		}
		exchangeOf(ctx, call).unlogged.Store(false)
		if err != nil {
			d.Broker.RejectTool(d.client(ctx, call), call.Params.Name)
		}
		return result, err
	}
}
