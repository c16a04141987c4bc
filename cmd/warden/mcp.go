package main

import (
	"cmp"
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
				return mcpFromInside(flags)
			}
			client, err := flags.client()
			if err = cmp.Or(err, a.open()); err == nil {
				client, err = asServer(client)
			}
			if err == nil {
				err = a.checkStart(client)
			}
			if err != nil {
				return err
			}
			// Caught, so that a client which hangs up cannot end the process before the log is anchored.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			if stdio.StdinIsPolled { // Otherwise a waiting read would keep the one processor.
				pace.Start()
			}
			b := broker.New(a.home, ui.Warn)
			defer b.Close()
			return serveTools(untilSignal(), b, client, stdio.Stdin(), os.Stdout)
		},
	}
	flags.register(command)
	waitFlag(command, &flags.wait)
	return command
}

// serveTools serves one client until it leaves, or ctx ends.
func serveTools(ctx context.Context, b *broker.Broker, client broker.Client, in io.Reader, out stdio.Output) error {
	door := &tools.Door{
		Broker: b, Version: version(), Warn: ui.Warn,
		Client: func(context.Context) broker.Client { return client },
		Ended:  func(context.Context) context.Context { return ctx },
	}
	if err := stdio.Serve(ctx, door, in, out); ctx.Err() == nil {
		return err
	}
	return nil
}
