package main

import (
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/stdio"
	"github.com/warden/warden/cmd/warden/internal/tools"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) mcpCommand() *cobra.Command {
	var wait time.Duration
	command := &cobra.Command{
		Use:     "mcp",
		Short:   "Serve the tools to an MCP client on stdin and stdout",
		Example: "  warden mcp --approval-wait 20s    # `warden install` has a client run this",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			if wait < 0 || wait > approvalWait {
				return usagef("--approval-wait must be between 0s and %s, since clients give up at 60s", approvalWait)
			}
			debug.SetGCPercent(400) // the SDK's decoders make much garbage, on a heap of a few MiB
			// Caught, so that a client which hangs up cannot end the process before the log is anchored.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

			door := tools.Door{Broker: broker.New(a.home, ui.Warn), Client: thisProcess(wait), Version: version(), Warn: ui.Warn}
			door.Client.Patience, door.Client.ReadsOn = clientPatience, true
			defer door.Broker.Close()
			ctx := untilSignal()
			if err := door.Server(ctx).Run(ctx, stdio.New(os.Stdin, os.Stdout)); ctx.Err() == nil {
				return err
			}
			return nil
		}),
	}
	command.Flags().DurationVar(&wait, "approval-wait", approvalWait, "how long a call waits for a person before it returns approval_pending")
	return command
}
