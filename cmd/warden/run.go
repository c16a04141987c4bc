package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/inside"
	"github.com/warden/warden/cmd/warden/internal/run"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/bwrap"
	"github.com/warden/warden/cmd/warden/internal/stdio"
)

func (a *app) runCommand() *cobra.Command {
	var client clientFlags
	var options run.Options
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command that can use your presets, and cannot get at your secrets",
		Example: "  warden run -- claude\n" +
			"  warden run --publish 3000 --read ~/notes --save\n" +
			"  warden run --explain -- claude\n" +
			"  warden run --preset github-git -- git push\n" +
			"  warden run --only-presets --allow-host ci.example.com -- make test",
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			options.Command = args
			options.Env = client.env
			return a.run(policy, client, options)
		}),
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	client.register(command)
	flags.Var((*listFlag)(&options.Presets), "preset",
		"use only these presets (default: all, but for a known agent's own model API)")
	flags.BoolVar(&options.OnlyPresets, "only-presets", false,
		"refuse every host that is no preset's, and not in --allow-host")
	flags.Var((*listFlag)(&options.AllowedHosts), "allow-host",
		"hosts, as name, name:port or *.suffix, that stay open: with --only-presets, or on this machine")
	flags.StringArrayVar(&options.Write, "write", nil, "a further `folder` that is writable")
	flags.StringArrayVar(&options.Read, "read", nil, "a further `path` that the command may read")
	flags.StringArrayVar(&options.Hide, "hide", nil, "a `path` that the command does not see")
	flags.Var((*listFlag)(&options.Pass), "pass", "variables that pass although they look like credentials, by `name`")
	flags.Var((*listFlag)(&options.Publish), "publish", "a `port` of the sandbox's to open on this machine's loopback")
	flags.BoolVar(&options.Explain, "explain", false, "print all that the command would see, and start nothing")
	flags.BoolVar(&options.Save, "save", false, "keep these flags for every run in this project")
	flags.BoolVar(&options.Forget, "forget", false, "drop the flags that are saved for this project")
	flags.BoolVar(&options.NoSandbox, "no-sandbox", false, "use the proxy alone")
	flags.DurationVar(&client.wait, "approval-wait", approval.Lifetime,
		"how long a program's request is held for a person")
	return command
}

func (a *app) run(policy *home.Policy, flags clientFlags, options run.Options) error {
	client, err := flags.client()
	if err != nil {
		return err
	}
	a.exit, err = run.Run(run.Host{Home: a.home, Policy: policy, Client: client, Inside: insideServer}, options)
	if _, isUsage := errors.AsType[run.OptionError](err); isUsage {
		return usageError{err}
	}
	if errors.Is(err, sandbox.ErrUnavailable) {
		return fmt.Errorf("%w; --no-sandbox gives the proxy alone, and the command can then read your keychain", err)
	}
	return err
}

// insideServer serves `warden mcp` and `warden call` in a sandbox as they are served outside one.
func insideServer(b *broker.Broker, client broker.Client) *inside.Server {
	client.ApprovalWait = min(client.ApprovalWait, approvalWait)
	return &inside.Server{Broker: b, Client: client, Kinds: kinds, ServeMCP: serveInsideMCP}
}

func serveInsideMCP(ctx context.Context, b *broker.Broker, client broker.Client, in io.Reader, out stdio.Output) error {
	client, err := asServer(client)
	if err != nil {
		return err
	}
	return serveTools(ctx, b, client, in, out)
}

// greeting returns what this process tells the run's broker, from inside a sandbox. call is nil for MCP.
func (f *clientFlags) greeting(call *inside.Call) inside.Greeting {
	return inside.Greeting{Env: f.env, WaitSeconds: f.wait.Seconds(), Call: call}
}

func sandboxInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:                bwrap.InitCommand,
		Hidden:             true,
		DisableFlagParsing: true,
		RunE:               func(_ *cobra.Command, args []string) error { return bwrap.Init(args) },
	}
}
