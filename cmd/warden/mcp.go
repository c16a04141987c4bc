package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/pace"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/stdio"
	"github.com/warden/warden/cmd/warden/internal/tools"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) mcpCommand() *cobra.Command {
	var flags clientFlags
	command := &cobra.Command{
		Use:     "mcp",
		Short:   "Serve the tools to an MCP client on stdin and stdout",
		Example: "  warden mcp --approval-wait 20s    # `warden install` has a client run this",
		Args:    arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			if sandbox.IsInside() {
				return relayStdio(flags)
			}
			return a.serveStdio(flags)
		},
	}
	flags.register(command)
	waitFlag(command, &flags.wait)
	return command
}

// relayStdio serves from inside a sandbox, through the run's broker.
func relayStdio(flags clientFlags) error {
	if _, err := parseEnvFlag(flags.env); err != nil {
		return err
	}
	return flags.greeting(nil).RelayMCP(os.Stdin, os.Stdout)
}

func (a *app) serveStdio(flags clientFlags) error {
	client, err := flags.client()
	if err != nil {
		return err
	}
	if err := a.open(); err != nil {
		return err
	}
	client, err = asServer(client)
	if err != nil {
		return err
	}
	if err := a.checkStart(client); err != nil {
		return err
	}
	// SIGPIPE is caught, so that a client which hangs up cannot end the process before the log is anchored.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// Pacing leaves one processor, which a read that is not polled would keep while it waits.
	if stdio.StdinIsPolled {
		pace.Start()
	}
	b := broker.New(a.home, ui.Warn)
	defer b.Close()
	return serveTools(untilSignal(), b, client, stdio.Stdin(), os.Stdout)
}

// serveTools serves one client until it leaves, or ctx ends. Neither is an error.
func serveTools(ctx context.Context, b *broker.Broker, client broker.Client, in io.Reader, out stdio.Output) error {
	door := &tools.Door{
		Broker:  b,
		Version: version(),
		Warn:    ui.Warn,
		Client:  func(context.Context) broker.Client { return client },
		Ended:   func(context.Context) context.Context { return ctx },
	}
	err := stdio.Serve(ctx, door, in, out)
	if ctx.Err() == nil {
		return err
	}
	return nil
}
