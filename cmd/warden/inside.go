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
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/stdio"
	"github.com/warden/warden/preset"
)

var errInside = errors.New("inside `warden run`, only `warden mcp` and `warden call` work; the user can do this outside")

// A greeting is the first line that `warden mcp` or `warden call` sends out of
// the sandbox. The agent can write it, so it can only narrow the run's client.
type greeting struct {
	Env         string       `json:"env"`
	WaitSeconds float64      `json:"wait_seconds"`
	Call        *broker.Call `json:"call"` // nil for MCP
}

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

func answerInside(ctx context.Context, conn *net.UnixConn, b *broker.Broker, client broker.Client) {
	limited := &io.LimitedReader{R: conn, N: 4 * preset.MaxBodyBytes}
	in := bufio.NewReader(limited)
	var g greeting
	line, err := in.ReadBytes('\n')
	if limited.N = 1 << 62; err != nil || json.Unmarshal(line, &g) != nil {
		return
	}
	env, err := preset.ParseEnv(g.Env)
	if err != nil {
		return
	}
	client.DefaultEnv = cmp.Or(env, client.DefaultEnv)
	client.ApprovalWait = max(min(time.Duration(g.WaitSeconds*float64(time.Second)), approvalWait, client.ApprovalWait), 0)
	if g.Call == nil {
		client, _ = asServer(client)
		_ = serveTools(ctx, b, client, stdio.New(in, conn)) // the other end sees it close
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		_, _ = in.ReadByte() // returns when the caller has gone
		cancel()
	}()
	g.Call.Relayed, g.Call.Streamed, g.Call.Offset = false, false, 0
	_ = json.MarshalWrite(conn, b.Do(ctx, client, *g.Call), jsontext.AllowInvalidUTF8(true))
}

func greet(flags clientFlags, call *broker.Call) (*net.UnixConn, error) {
	line, err := json.Marshal(greeting{flags.env, flags.wait.Seconds(), call})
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

func callFromInside(flags clientFlags, call broker.Call) (result broker.Result, err error) {
	conn, err := greet(flags, &call)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	err = json.UnmarshalRead(conn, &result)
	return result, err
}
