// Warden lets an AI agent use an API key without ever holding it.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func main() {
	log.SetOutput(io.Discard) // net/http logs an upstream's stray bytes there, unscrubbed
	os.Exit(run())
}

// A usageError exits 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errShown exits 1, for a failure that the command's own output has explained.
var errShown = errors.New("failed")

func run() int {
	var a app
	command, err := a.rootCommand().ExecuteC()
	if closeErr := a.close(); closeErr != nil && err == nil {
		ui.Warn(closeErr)
	}
	_, usage := errors.AsType[usageError](err)
	switch {
	case err == nil:
		a.exit.Raise()
		return a.exit.Code
	case errors.Is(err, errShown):
		return 1
	case usage || !a.started:
		ui.Warn(err)
		ui.Say("See `" + command.CommandPath() + " --help`.")
		return 2
	default:
		ui.Warn(listing.WithNextStep(err))
		return max(a.exit.Code, 1)
	}
}

// taggedCommands are those that a build tag adds. A release has none.
var taggedCommands []*cobra.Command

func (a *app) rootCommand() *cobra.Command {
	root := group("warden", "Let an AI agent use an API key without ever holding it",
		a.initCommand(), a.secretCommand(), a.presetCommand(), a.callCommand(), a.mcpCommand(), a.auditCommand(),
		a.approvalCommand(), a.approveCommand(), a.pendingCommand(), a.confirmCommand(), a.lockCommand(), a.unlockCommand(),
		a.configCommand(), a.installCommand(), a.doctorCommand(), a.serveCommand(), a.keyCommand(),
		a.runCommand(), a.insideCommand(),
	)
	root.AddCommand(taggedCommands...)
	root.Example = "  warden secret add gh_pat\n  warden preset add github-read\n  warden install claude-code"
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().StringVar(&a.homeDir, "home", "", "Warden's `folder` (default $WARDEN_HOME, else warden in your config folder)")
	root.PersistentPreRun = func(*cobra.Command, []string) { a.started = true }
	a.addCompletions(root)
	return root
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, Example: commands[0].Example, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(c *cobra.Command, args []string) error {
			if len(args) == 0 {
				return c.Help()
			}
			if similar := c.SuggestionsFor(args[0]); len(similar) > 0 {
				return usagef("unknown command %.24q; did you mean %s?", args[0], similar[0])
			}
			return usagef("unknown command %.24q", args[0])
		},
	}
	command.AddCommand(commands...)
	return command
}

// arguments checks the count without repeating them, as one too many may be a token.
func arguments(least, most int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usagef("usage: %s", c.UseLine())
		}
		return nil
	}
}

// version is what Go stamped: the module's version under `go install`, and the tag or a pseudo-version in a checkout.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
