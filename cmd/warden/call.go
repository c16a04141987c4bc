package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

// requestFlags are the parts of a call that are not arguments.
type requestFlags struct {
	query, headers []string
	body, bodyFile string
}

func (f *requestFlags) register(command *cobra.Command) {
	command.Flags().StringArrayVarP(&f.query, "query", "q", nil, "a query parameter, as `name=value`")
	command.Flags().StringArrayVarP(&f.headers, "header", "H", nil, "a header, as `'Name: value'`")
	command.Flags().StringVarP(&f.body, "body", "d", "", "the body, as JSON or `text`")
	command.Flags().StringVar(&f.bodyFile, "body-file", "", "read the body from this `file`, or from stdin if it is -")
}

func (f *requestFlags) call(args []string) (call broker.Call, err error) {
	call = broker.Call{Preset: args[0], Request: preset.Request{Method: args[1], Path: args[2], Body: []byte(f.body)}}
	if call.Query, err = splitPairs("--query", f.query, "="); err != nil {
		return call, err
	}
	if call.Headers, err = splitPairs("--header", f.headers, ":"); err != nil || f.bodyFile == "" {
		return call, err
	}
	if f.body != "" {
		return call, usagef("give either --body or --body-file")
	}
	file := os.Stdin
	if f.bodyFile != "-" {
		if file, err = os.Open(f.bodyFile); err != nil {
			return call, err
		}
		defer file.Close()
	}
	call.Body, err = io.ReadAll(io.LimitReader(file, 2*preset.MaxBodyBytes+1))
	return call, err
}

func splitPairs(flag string, pairs []string, separator string) ([]preset.Field, error) {
	var fields []preset.Field
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, separator)
		if !ok {
			return nil, usagef("%s needs a name, %q and a value", flag, separator)
		}
		fields = append(fields, preset.Field{Name: name, Value: value})
	}
	return fields, nil
}

func (a *app) callCommand() *cobra.Command {
	var request requestFlags
	var flags clientFlags
	var fields listFlag
	command := &cobra.Command{
		Use:   "call PRESET METHOD PATH",
		Short: "Make one call through a preset",
		Long:  "Make one call through a preset, as an agent would. The body goes to stdout, and the status and headers to stderr.",
		Example: "  warden call github-read GET /user/repos -q per_page=5\n" +
			`  warden call issues POST /repos/acme/app/issues --body '{"title":"Hello"}'`,
		Args: arguments(3, 3),
		RunE: func(c *cobra.Command, args []string) error {
			call, err := request.call(args)
			if err != nil {
				return err
			}
			call.Fields, call.Env = fields, flags.env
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

func (a *app) call(flags clientFlags, call broker.Call, waitIsChosen bool) (broker.Result, error) {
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
	return b.Do(untilSignal(), client, call), nil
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
