package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker"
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
		RunE: a.withHome(func(*cobra.Command, []string) error {
			if flags.wait < 0 || flags.wait > approvalWait {
				return usagef("--approval-wait must be between 0s and %s, since clients give up at 60s", approvalWait)
			}
			client, err := flags.client()
			client.Patience, client.ReadsOn, client.Server, client.SecretTools = clientPatience, true, true, true
			if err == nil {
				err = a.checkStart(client)
			}
			if err != nil {
				return err
			}
			debug.SetGCPercent(400) // the SDK's decoders make much garbage, on a heap of a few MiB
			// Caught, so that a client which hangs up cannot end the process before the log is anchored.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

			door := tools.Door{Broker: broker.New(a.home, ui.Warn), Client: func(context.Context) broker.Client { return client }, Version: version(), Warn: ui.Warn}
			defer door.Broker.Close()
			ctx := untilSignal()
			if err := door.Server(ctx).Run(ctx, stdio.New(os.Stdin, os.Stdout)); ctx.Err() == nil {
				return err
			}
			return nil
		}),
	}
	flags.register(command)
	command.Flags().DurationVar(&flags.wait, "approval-wait", approvalWait, "how long a call waits for a person before it returns approval_pending")
	return command
}
