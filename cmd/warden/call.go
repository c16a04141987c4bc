package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/inside"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) callCommand() *cobra.Command {
	var request requestFlags
	var flags clientFlags
	var fields listFlag
	command := &cobra.Command{
		Use:   "call PRESET METHOD PATH",
		Short: "Make one call through a preset",
		Long: "Make one call through a preset, as an agent would. The body goes to stdout, and the status and " +
			"headers to stderr.\n" + toolFormHelp,
		Example: "  warden call github-read GET /user/repos -q per_page=5\n" +
			`  warden call web ssh_exec '{"command":"uptime"}'` + "\n" +
			`  warden call issues POST /repos/acme/app/issues --body '{"title":"Hello"}'` + "\n" +
			`  warden call github-read proxy_http '{"path":"/user/repos"}'`,
		Args: arguments(3, 3),
		RunE: func(c *cobra.Command, args []string) error {
			call, err := request.toolCall(args, flags.env, fields)
			if err != nil {
				return err
			}
			var result broker.Result
			if sandbox.IsInside() {
				result, err = flags.greeting(&call).MakeCall()
			} else {
				result, err = a.call(flags, call, c.Flags().Changed("approval-wait"))
			}
			if err != nil {
				return err
			}
			return printResult(result)
		},
	}
	request.register(command)
	command.Flags().Var(&fields, "fields", "keep only these fields of a JSON body, such as id,owner.login")
	flags.register(command)
	command.Flags().DurationVar(&flags.wait, "approval-wait", approvalWait,
		"how long to wait for a person; 5m on a terminal")
	return command
}

// call makes a call with a broker of its own. A person at the terminal is asked there and, unless the wait was given,
// has for as long as a question lasts.
func (a *app) call(flags clientFlags, call inside.Call, waitIsGiven bool) (broker.Result, error) {
	client, err := flags.client()
	if err != nil {
		return broker.Result{}, err
	}
	if err := a.open(); err != nil {
		return broker.Result{}, err
	}
	client.Name = "warden call"
	if ui.Interactive() {
		client.Channel = &approval.Terminal{In: os.Stdin, Out: os.Stderr}
		if !waitIsGiven {
			client.ApprovalWait = approval.Lifetime
		}
	}
	b := broker.New(a.home, ui.Warn)
	defer b.Close()
	return b.CallTool(untilSignal(), client, kinds.Tool(call.Tool), call.Arguments), nil
}

// printResult writes the body to stdout and all else to stderr. It returns an error if the call failed or was refused.
func printResult(result broker.Result) error {
	if result.Refusal != nil && result.Refusal.Code == broker.ApprovalPending && !sandbox.IsInside() {
		// The question ends with this process, so the advice that an agent gets would not hold.
		refusal := broker.ApprovalPending.Refuse("nobody answered, so nothing was sent; " +
			"repeat it on a terminal, or while the user has Warden's inbox open")
		if _, kindsAdvice, hasAny := strings.Cut(result.Refusal.Reason, "\n"); hasAny {
			return refusal.Then(".\n" + kindsAdvice)
		}
		return refusal
	}
	if result.Refusal != nil && result.Refusal.Fix != "" && ui.Interactive() && !sandbox.IsInside() {
		ui.Warn(result.Refusal)
		sayFix(result.Refusal)
		return errShown
	}
	if result.Refusal != nil {
		return result.Refusal
	}
	fmt.Fprint(os.Stderr, ui.Lines(result.Head), "\n\n")
	body := result.Body
	if ui.IsTerminal(os.Stdout) {
		body = bodyForTerminal(result)
	}
	if _, err := os.Stdout.Write(body); err != nil {
		return err
	}
	ui.Say(result.Notes...)
	if result.Failed() {
		return errShown
	}
	return nil
}

// bodyForTerminal returns the body as whole lines, with nothing in them that a terminal would obey.
func bodyForTerminal(result broker.Result) []byte {
	if result.Image != "" {
		return fmt.Appendf(nil, "[warden: an image of %d bytes; redirect stdout to save it]\n", len(result.Body))
	}
	if len(result.Body) == 0 {
		return nil
	}
	text := strings.TrimSuffix(string(result.Body), "\n")
	return []byte(ui.Lines(text) + "\n")
}
