package inside

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/cmd/warden/internal/stdio"
	"github.com/warden/warden/preset"
)

const (
	// maxConnections is how many commands are served at once. Further ones wait their turn.
	maxConnections = 64
	// maxGreetingBytes leaves room for a body of 10 MiB with its escapes.
	maxGreetingBytes = 40 << 20
)

// ServeMCP serves one MCP client until it leaves, or ctx ends.
type ServeMCP func(ctx context.Context, b *broker.Broker, client broker.Client, in io.Reader, out stdio.Output) error

// A Server answers the commands in one sandbox.
type Server struct {
	Broker *broker.Broker
	// Client is the run's. Its ApprovalWait is the most that a greeting can ask for.
	Client   broker.Client
	Kinds    kind.Set
	ServeMCP ServeMCP
}

// Start serves on listener. stop closes it, and returns once each call has logged its outcome.
func (s *Server) Start(listener *net.UnixListener) (stop func()) {
	room := make(chan struct{}, maxConnections)
	ctx, cancel := context.WithCancel(context.Background())
	var busy sync.WaitGroup
	busy.Go(func() {
		for {
			room <- struct{}{}
			conn, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			busy.Go(func() {
				s.answer(ctx, conn)
				<-room
			})
		}
	})
	return func() {
		cancel()
		_ = listener.Close() // Nothing more can be done for a listener that will not close.
		busy.Wait()
	}
}

func (s *Server) answer(ctx context.Context, conn *net.UnixConn) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	in := bufio.NewReader(conn)
	if _, err := in.Peek(1); err != nil {
		return
	}
	line, err := stdio.ReadLine(ctx, in, maxGreetingBytes)
	defer line.Share.Release()
	greeting, refusal := s.parseGreeting(line, err)
	if refusal != nil {
		writeResult(conn, s.Broker.RejectCall(s.Client, "", refusal))
		return
	}
	client := s.clientFor(greeting)
	if greeting.Call == nil {
		line.Share.Release()
		_ = s.ServeMCP(ctx, s.Broker, client, in, conn) // The other end sees the connection close.
		return
	}
	writeResult(conn, s.call(ctx, client, greeting.Call, line.Share, in))
}

func (s *Server) parseGreeting(line stdio.Line, readErr error) (Greeting, *preset.Refusal) {
	var g Greeting
	if line.TooLong {
		return g, preset.TooLarge.Refuse("the call is past 40 MiB, and a body's limit is 10 MiB")
	}
	if readErr != nil || json.Unmarshal(line.Data, &g, repeatsAllowed) != nil {
		return g, preset.InvalidRequest.Refuse("the call broke off, or cannot be read")
	}
	if g.Call != nil && s.Kinds.Tool(g.Call.Tool) == nil {
		return g, preset.InvalidRequest.Refuse("there is no such tool")
	}
	env, err := preset.ParseEnv(g.Env)
	if err != nil {
		return g, preset.InvalidRequest.Refuse("--env: %v", err)
	}
	g.Env = env
	return g, nil
}

func (s *Server) clientFor(g Greeting) broker.Client {
	client := s.Client
	client.DefaultEnv = cmp.Or(g.Env, client.DefaultEnv)
	wanted := time.Duration(g.WaitSeconds * float64(time.Second))
	client.ApprovalWait = max(min(wanted, client.ApprovalWait), 0)
	return client
}

// call makes a call, and releases the share that holds its arguments. It ends early if the caller leaves.
func (s *Server) call(
	ctx context.Context, client broker.Client, call *Call, share *budget.Share, caller io.ByteReader,
) broker.Result {
	defer share.Release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = caller.ReadByte() // This returns when the caller has gone.
		cancel()
	}()
	client.Request = share
	return s.Broker.CallTool(ctx, client, s.Kinds.Tool(call.Tool), call.Arguments)
}

func writeResult(conn io.Writer, result broker.Result) {
	defer result.Share.Release()
	_ = json.MarshalWrite(conn, result, jsontext.AllowInvalidUTF8(true)) // It fails only if the caller has gone.
}
