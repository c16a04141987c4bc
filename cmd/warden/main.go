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

	"github.com/warden/warden/cmd/warden/internal/gitsign"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func main() {
	// net/http writes an upstream's stray bytes to the standard logger, where nothing would scrub them.
	log.SetOutput(io.Discard)
	if gitsign.IsCall(os.Args[1:]) {
		os.Exit(signForGit())
	}
	os.Exit(execute())
}

// signForGit stands in for ssh-keygen, and returns the exit status.
func signForGit() int {
	exit, err := gitsign.Run(os.Args[1:])
	if err != nil {
		ui.Warn(err)
		return max(exit.Code, exitFailure)
	}
	return exit.Code
}

// The exit statuses of a command that does not succeed.
const (
	exitFailure = 1
	exitUsage   = 2
)

// A usageError is a fault in the command line. It exits with exitUsage, and points to the help.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errShown is a failure that the command's own output has explained, so nothing more is printed.
var errShown = errors.New("failed")

// execute carries out the command line, and returns the exit status.
func execute() int {
	var a app
	command, err := a.rootCommand().ExecuteC()
	closeErr := a.close()
	if closeErr != nil && err == nil {
		ui.Warn(closeErr)
	}
	_, isUsageError := errors.AsType[usageError](err)
	switch {
	case err == nil:
		a.exit.Raise()
		return a.exit.Code
	case errors.Is(err, errShown):
		return exitFailure
	case isUsageError || !a.started: // An error before the start is cobra's, about the command line.
		ui.Warn(err)
		ui.Say("See `" + command.CommandPath() + " --help`.")
		return exitUsage
	default:
		ui.Warn(listing.WithNextStep(err))
		return max(a.exit.Code, exitFailure)
	}
}

// taggedCommands are those that a build tag adds. A release has none.
var taggedCommands []*cobra.Command

func (a *app) rootCommand() *cobra.Command {
	root := group("warden", "Let an AI agent use an API key without ever holding it",
		a.approvalCommand(),
		a.approveCommand(),
		a.auditCommand(),
		a.callCommand(),
		a.configCommand(),
		a.confirmCommand(),
		a.doctorCommand(),
		a.initCommand(),
		a.installCommand(),
		a.keyCommand(),
		a.lockCommand(),
		a.mcpCommand(),
		a.pendingCommand(),
		a.presetCommand(),
		reviewCommand(),
		a.runCommand(),
		a.secretCommand(),
		a.serveCommand(),
		a.unlockCommand(),
		sandboxInitCommand(),
		sandboxMountCommand(),
	)
	root.AddCommand(taggedCommands...)
	root.Example = "  warden secret add gh_pat\n" +
		"  warden preset add github-read\n" +
		"  warden install claude-code"
	root.Version = version()
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.PersistentFlags().StringVar(&a.homeDir, "home", "",
		"Warden's `folder` (default $WARDEN_HOME, else warden in your config folder)")
	root.PersistentPreRun = func(*cobra.Command, []string) { a.started = true }
	addCobrasCommands(root)
	a.addCompletions(root)
	return root
}

// addCobrasCommands adds help and completion, and gives them the examples that cobra does not.
func addCobrasCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example = "  warden help secret add"
		case "completion":
			command.Example = "  warden completion bash"
			for _, shell := range command.Commands() {
				shell.Example = "  " + shell.CommandPath()
			}
		}
	}
}

// commandsUnder returns command and all below it.
func commandsUnder(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		all = append(all, commandsUnder(child)...)
	}
	return all
}

// group returns a command that only holds others. It shows the example of the first.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:                        name,
		Short:                      short,
		Example:                    commands[0].Example,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE:                       helpOrSuggest,
	}
	command.AddCommand(commands...)
	return command
}

// helpOrSuggest runs when a group is given none of its commands. It repeats only the start of an unknown word, which
// may be a token.
func helpOrSuggest(c *cobra.Command, args []string) error {
	if len(args) == 0 {
		return c.Help()
	}
	if similar := c.SuggestionsFor(args[0]); len(similar) > 0 {
		return usagef("unknown command %.24q; did you mean %s?", args[0], similar[0])
	}
	return usagef("unknown command %.24q", args[0])
}

// arguments checks how many arguments there are. Its error repeats none of them, as one too many may be a token.
func arguments(least, most int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usagef("usage: %s", c.UseLine())
		}
		return nil
	}
}

// version is what Go recorded: the module's version under `go install`, and the tag or a pseudo-version in a checkout.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "dev"
	}
	return info.Main.Version
}
