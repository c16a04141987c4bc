package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker"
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
		Long: "Make one call through a preset, as an agent would. The body goes to stdout, and the status and headers " +
			"to stderr.\nIn place of METHOD PATH, any preset takes a tool's name and its arguments as JSON.",
		Example: "  warden call github-read GET /user/repos -q per_page=5\n" +
			`  warden call issues POST /repos/acme/app/issues --body '{"title":"Hello"}'`,
		Args: arguments(3, 3),
		RunE: func(c *cobra.Command, args []string) error {
			call, err := request.toolCall(args, flags.env, fields)
			if err != nil {
				return err
			}
			var result broker.Result
			if sandbox.IsInside() {
				result, err = callFromInside(flags, call)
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
	command.Flags().DurationVar(&flags.wait, "approval-wait", approvalWait, "how long to wait for a person; 5m on a terminal")
	return command
}

func (a *app) call(flags clientFlags, call toolCall, waitIsChosen bool) (broker.Result, error) {
	client, err := flags.client()
	if err = cmp.Or(err, a.open()); err != nil {
		return broker.Result{}, err
	}
	if client.Name = "warden call"; ui.Interactive() {
		if client.Channel = (&approval.Terminal{In: os.Stdin, Out: os.Stderr}); !waitIsChosen {
			client.ApprovalWait = approval.Lifetime
		}
	}
	b := broker.New(a.home, ui.Warn)
	defer b.Close()
	return b.CallTool(untilSignal(), client, kinds.Tool(call.Tool), call.Arguments), nil
}

func printResult(result broker.Result) error {
	if result.Refusal != nil && result.Refusal.Code == broker.ApprovalPending && !sandbox.IsInside() {
		// This process's request ends with it, so the advice for an agent does not hold.
		return broker.ApprovalPending.Refuse("nobody answered, so nothing was sent; repeat it on a terminal, or while the user has Warden's inbox open")
	}
	if result.Refusal != nil {
		return result.Refusal
	}
	fmt.Fprint(os.Stderr, ui.Lines(result.Head), "\n\n")
	body := result.Body
	if ui.IsTerminal(os.Stdout) && result.Image != "" {
		body = fmt.Appendf(nil, "[warden: an image of %d bytes; redirect stdout to save it]\n", len(body))
	} else if ui.IsTerminal(os.Stdout) && len(body) > 0 {
		body = []byte(ui.Lines(strings.TrimSuffix(string(body), "\n")) + "\n")
	}
	if _, err := os.Stdout.Write(body); err != nil {
		return err
	}
	if ui.Say(result.Notes...); result.Failed() {
		return errShown
	}
	return nil
}
