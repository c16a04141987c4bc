package main

import (
	"cmp"
	"context"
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
			pace.Start()
			b := broker.New(a.home, ui.Warn)
			defer b.Close()
			return serveTools(untilSignal(), b, client, stdio.Standard())
		},
	}
	flags.register(command)
	waitFlag(command, &flags.wait)
	return command
}

// serveTools serves one client until it leaves, or ctx ends.
func serveTools(ctx context.Context, b *broker.Broker, client broker.Client, conn *stdio.Conn) error {
	door := tools.Door{
		Broker: b, Version: version(), Warn: ui.Warn,
		Client: func(context.Context) broker.Client { return client },
		Ended:  func(context.Context) context.Context { return ctx },
	}
	if err := door.Server().Run(ctx, conn); ctx.Err() == nil {
		return err
	}
	return nil
}
