package tools

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/cmd/warden/internal/pace"
	"github.com/warden/warden/preset"
)

const (
	// MaxEnvelope bounds a message without its tool's arguments. A transport must refuse more, since the SDK
	// decodes it into many times its size.
	MaxEnvelope = 256 << 10
	// EnvelopeTooLarge is the answer to a message past MaxEnvelope.
	EnvelopeTooLarge = "warden: too_large: apart from a tool's arguments, a message's limit is 256 KiB"
)

// An Exchange follows one message from the transport that read it to the end of its reply. It has three jobs:
//   - It carries a call's arguments and result past the SDK, which would copy each several times.
//   - It holds their shares of the budget.
//   - It sees that a call is logged even if no tool gets it.
type Exchange struct {
	door      *Door
	tool      string
	arguments []byte
	request   *budget.Share
	// unlogged is set for a call until something takes on the duty of logging it.
	unlogged atomic.Bool
	reply    atomic.Pointer[reply]
}

// Receive begins an exchange, which takes over share, and returns the message as the SDK should get it. cut says
// that the message was not read to its end. The transport must write the reply through Write, and then call End.
func (d *Door) Receive(message []byte, cut bool, share *budget.Share) (*Exchange, []byte) {
	pace.Held(len(message))
	found := readEnvelope(message)
	e := &Exchange{door: d, tool: found.tool, request: share}
	e.unlogged.Store(found.mayBeCall(message, cut))
	if found.method != methodCall || found.end == 0 {
		return e, message
	}
	e.arguments = message[found.start:found.end:found.end]
	return e, slices.Concat(message[:found.start], []byte("{}"), message[found.end:])
}

// End releases what the exchange holds. If it is a call that no tool got, End logs it as refused with code.
// ctx says who the client is. A nil Exchange holds nothing.
func (e *Exchange) End(ctx context.Context, code preset.Code) {
	if e == nil {
		return
	}
	e.request.Release()
	if r := e.reply.Swap(nil); r != nil {
		r.share.Release()
	}
	if e.unlogged.Swap(false) {
		e.door.Broker.RejectCall(e.door.sessionClient(ctx), e.tool, code.Refuse("no tool got the call"))
	}
}

// run hands the arguments to handle, and lets go of them as soon as it returns.
func (e *Exchange) run(client broker.Client, handle func(broker.Client, []byte) broker.Result) broker.Result {
	defer e.request.Release()
	arguments := e.arguments
	e.arguments = nil
	client.Request = e.request
	return handle(client, arguments)
}

type exchangeKey struct{}

// exchangeName is the exchange's key among a token's extras.
const exchangeName = "exchange"

// Context ties e to an HTTP request.
func (e *Exchange) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, e)
}

// Attach ties e to a request on a connection. The token's extras are the only place for a value that the SDK
// passes from there to a handler.
func (e *Exchange) Attach(request *jsonrpc.Request) {
	request.Extra = &mcp.RequestExtra{TokenInfo: &auth.TokenInfo{Extra: map[string]any{exchangeName: e}}}
}

// exchangeOf returns the exchange that the transport tied to a call, or an empty one.
func exchangeOf(ctx context.Context, request *mcp.CallToolRequest) *Exchange {
	tied := ctx.Value(exchangeKey{})
	if request.Extra != nil && request.Extra.TokenInfo != nil {
		tied = request.Extra.TokenInfo.Extra[exchangeName]
	}
	if e, ok := tied.(*Exchange); ok {
		return e
	}
	return &Exchange{}
}
