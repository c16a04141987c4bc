package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/stdio"
	"github.com/warden/warden/preset"
)

var errInside = errors.New("inside `warden run`, only `warden mcp` and `warden call` work; the user can do this outside")

// A greeting is the first line that `warden mcp` or `warden call` sends out of
// the sandbox. The agent can write it, so it can only narrow the run's client.
type greeting struct {
	Env         string    `json:"env"`
	WaitSeconds float64   `json:"wait_seconds"`
	Call        *toolCall `json:"call"` // nil for MCP
}

// repeatsAllowed lets a header that is given twice reach the check, which says what is wrong with it.
var repeatsAllowed = jsontext.AllowDuplicateNames(true)

// serveInside lets the two commands reach this run's broker.
func serveInside(ctx context.Context, socket string, b *broker.Broker, client broker.Client) (stop func(), err error) {
	const maxConnections = 64
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var busy sync.WaitGroup
	room := make(chan struct{}, maxConnections)
	busy.Go(func() {
		for {
			room <- struct{}{}
			conn, err := listener.AcceptUnix()
			if err != nil {
				return
			}
			busy.Go(func() {
				defer func() { <-room }()
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
				answerInside(ctx, conn, b, client)
			})
		}
	})
	return func() {
		cancel()
		_ = listener.Close()
		busy.Wait()
	}, nil
}

// readGreeting returns the greeting, and its share of the budget, which the caller must release.
func readGreeting(ctx context.Context, in *bufio.Reader) (greeting, *budget.Share, *preset.Refusal) {
	var g greeting
	line, err := stdio.ReadLine(ctx, in, 4*httpapi.MaxBodyBytes)
	switch {
	case line.TooLong:
		return g, line.Share, preset.TooLarge.Refuse("the call is past 40 MiB, and a body's limit is 10 MiB")
	case err != nil || json.Unmarshal(line.Data, &g, repeatsAllowed) != nil:
		return g, line.Share, preset.InvalidRequest.Refuse("the call broke off, or cannot be read")
	case g.Call != nil && kinds.Tool(g.Call.Tool) == nil:
		return g, line.Share, preset.InvalidRequest.Refuse("there is no such tool")
	}
	if g.Env, err = preset.ParseEnv(g.Env); err != nil {
		return g, line.Share, preset.InvalidRequest.Refuse("--env: %v", err)
	}
	return g, line.Share, nil
}

func writeResult(conn io.Writer, result broker.Result) {
	defer result.Share.Release()
	_ = json.MarshalWrite(conn, result, jsontext.AllowInvalidUTF8(true)) // It fails only if the caller has gone.
}

func answerInside(ctx context.Context, conn *net.UnixConn, b *broker.Broker, client broker.Client) {
	in := bufio.NewReader(conn)
	if _, err := in.Peek(1); err != nil {
		return
	}
	g, share, refusal := readGreeting(ctx, in)
	defer share.Release()
	if refusal != nil {
		writeResult(conn, b.RejectCall(client, "", refusal))
		return
	}
	client.DefaultEnv = cmp.Or(g.Env, client.DefaultEnv)
	client.ApprovalWait = max(min(time.Duration(g.WaitSeconds*float64(time.Second)), approvalWait, client.ApprovalWait), 0)
	if g.Call == nil {
		share.Release()
		client, _ = asServer(client)
		_ = serveTools(ctx, b, client, in, conn) // the other end sees it close
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = in.ReadByte() // returns when the caller has gone
		cancel()
	}()
	client.Request = share
	result := b.CallTool(ctx, client, kinds.Tool(g.Call.Tool), g.Call.Arguments)
	share.Release()
	writeResult(conn, result)
}

func greet(flags clientFlags, call *toolCall) (*net.UnixConn, error) {
	line, err := json.Marshal(greeting{flags.env, flags.wait.Seconds(), call}, repeatsAllowed)
	if err != nil {
		return nil, err
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(sandbox.Dir, sandbox.BrokerSocket), Net: "unix"})
	if err == nil {
		_, err = conn.Write(append(line, '\n'))
	}
	return conn, err
}

func mcpFromInside(flags clientFlags) error {
	if _, err := parseEnvFlag(flags.env); err != nil {
		return err
	}
	conn, err := greet(flags, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.CloseWrite()
	}()
	_, err = io.Copy(os.Stdout, conn)
	return err
}

func callFromInside(flags clientFlags, call toolCall) (result broker.Result, err error) {
	conn, err := greet(flags, &call)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	err = json.UnmarshalRead(conn, &result)
	return result, err
}
