package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/cmd/warden/internal/pace"
	"github.com/warden/warden/cmd/warden/internal/proxy"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

type runFlags struct {
	clientFlags
	presets, allowed       listFlag
	write                  []string
	onlyPresets, noSandbox bool
}

func (a *app) runCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command that can use your presets, and cannot get at your secrets",
		Example: "  warden run -- claude\n  warden run --preset github-git -- git push\n" +
			"  warden run --only-presets --allow-host ci.example.com -- make test",
		Args: cobra.MinimumNArgs(1),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, args []string) error {
			var err error
			if !f.noSandbox {
				err = sandbox.Check()
			}
			if err == nil {
				a.exit, err = a.runWith(&f, policy, args)
			}
			if ui.Say(a.exit.Notes...); errors.Is(err, sandbox.ErrUnavailable) {
				return fmt.Errorf("%w; --no-sandbox gives the proxy alone, and the command can then read your keychain", err)
			}
			return err
		}),
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	f.register(command)
	flags.Var(&f.presets, "preset", "use only these presets (default: all, but for a known agent's own model API)")
	flags.BoolVar(&f.onlyPresets, "only-presets", false, "refuse every host that is no preset's, and not in --allow-host")
	flags.Var(&f.allowed, "allow-host", "hosts, as name, name:port or *.suffix, that stay open: with --only-presets, or on this machine")
	flags.StringArrayVar(&f.write, "write", nil, "a further `folder` that is writable")
	flags.BoolVar(&f.noSandbox, "no-sandbox", false, "use the proxy alone")
	flags.DurationVar(&f.wait, "approval-wait", approval.Lifetime, "how long a program's request is held for a person")
	return command
}

func (a *app) insideCommand() *cobra.Command {
	return &cobra.Command{
		Use: sandbox.InsideCommand, Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) (err error) {
			pace.Start()
			a.exit, err = sandbox.Inside(args)
			return err
		},
	}
}

func (a *app) runWith(f *runFlags, policy *home.Policy, args []string) (sandbox.Exit, error) {
	client, err := f.client()
	if err != nil {
		return sandbox.Exit{}, err
	}
	client.Name, client.Server = "run "+filepath.Base(args[0]), true
	agent := sandbox.FindAgent(args[0])
	presets, err := a.runPresets(f, &client, policy, agent)
	if err != nil {
		return sandbox.Exit{}, err
	}
	env, err := a.tokenlessEnv(presets, policy, agent)
	if err != nil {
		return sandbox.Exit{}, err
	}
	hosts := &proxy.Hosts{Only: f.onlyPresets, Downloads: func(u *url.URL) bool {
		return slices.ContainsFunc(presets, func(p servedPreset) bool { return p.rules.Downloads(u) })
	}}
	for _, host := range f.allowed {
		if err := hosts.Allow(host); err != nil {
			return sandbox.Exit{}, usagef("--allow-host: %w", err)
		}
	}
	byOrigin := map[string][]string{}
	for _, p := range presets {
		byOrigin[p.rules.Origin()] = append(byOrigin[p.rules.Origin()], p.name)
	}

	pace.Start()
	ctx, cancel := context.WithCancel(context.Background())
	b := broker.New(a.home, ui.Warn)
	defer b.Close()
	door, err := proxy.New(ctx, proxy.Config{
		Broker: b, Client: client, Presets: byOrigin, Hosts: hosts, SpoolDir: a.home.Dir, Warn: ui.Warn,
	})
	if err != nil {
		cancel()
		return sandbox.Exit{}, err
	}
	defer door.Close()
	defer cancel()
	dir, err := os.MkdirTemp(approval.SharedTemp(), "warden-run")
	if err != nil {
		return sandbox.Exit{}, err
	}
	defer os.RemoveAll(dir)
	spec := sandbox.Spec{Command: args, Folder: client.Folder, Shared: filepath.Join(dir, "shared")}
	if err := writeTrust(spec.Shared, door.Authority(), policy); err != nil {
		return sandbox.Exit{}, err
	}
	loopback, complete := loopbackTargets(byOrigin, hosts)
	if f.noSandbox {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return sandbox.Exit{}, err
		}
		door.Serve(listener)
		spec.Env = proxyEnv(env, door.User, listener.Addr().String(), spec.Shared, complete && len(loopback) == 0)
		return sandbox.RunWithout(spec)
	}

	listener, err := net.Listen("unix", filepath.Join(spec.Shared, sandbox.ProxySocket))
	if err != nil {
		return sandbox.Exit{}, err
	}
	door.Serve(listener)
	stop, err := serveInside(ctx, filepath.Join(spec.Shared, sandbox.BrokerSocket), b, client)
	if err != nil {
		return sandbox.Exit{}, err
	}
	defer stop()
	spec.Env, spec.Forward = proxyEnv(env, door.User, sandbox.ProxyAddress, sandbox.Dir, complete), loopback
	if err := a.fence(&spec, f.write, policy); err != nil {
		return sandbox.Exit{}, err
	}
	return sandbox.Run(spec)
}

// servedPreset is a preset that the proxy serves.
type servedPreset struct {
	name  string
	rules *httpapi.Rules
}

// isModelOf reports whether p is for the API of the agent's own model.
func isModelOf(agent sandbox.Agent, p *kind.Preset) bool {
	rules, isHTTP := p.Rules.(*httpapi.Rules)
	return isHTTP && slices.Contains(agent.ModelOrigins, rules.Origin())
}

// runPresets returns the presets that the proxy serves, in order, and narrows client to those that are named.
func (a *app) runPresets(f *runFlags, client *broker.Client, policy *home.Policy, agent sandbox.Agent) (presets []servedPreset, err error) {
	if refusal := client.CheckDefault(policy); refusal != nil {
		return nil, refusal
	}
	names, named := []string(f.presets), f.presets != nil
	if !named {
		if names, err = a.home.PresetNames(); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		p, err := policy.Preset(name)
		if err == nil && !client.HasPreset(name) {
			err = fmt.Errorf("the project's %s leaves preset %s out", home.ProjectFile, name)
		} else if err == nil {
			var refusal *preset.Refusal
			if p, refusal = client.InEnv(p, f.env); refusal != nil {
				err = refusal
			}
		}
		switch {
		case err != nil && named:
			return nil, err
		case err != nil && client.HasPreset(name):
			ui.Warn(fmt.Errorf("leaving out preset %s: %w", name, err))
		case err == nil && (named || !isModelOf(agent, p.Preset)):
			if rules, isHTTP := p.Rules.(*httpapi.Rules); isHTTP {
				presets = append(presets, servedPreset{name, rules})
			}
		}
	}
	var envs []string
	if f.env != "" {
		envs = []string{client.DefaultEnv}
	}
	client.NarrowEnvs("this run's --env", envs)
	client.NarrowPresets("this run's --preset", f.presets)
	return presets, nil
}

// fence names what the sandbox must hide, and keep from being changed.
func (a *app) fence(spec *sandbox.Spec, write []string, policy *home.Policy) error {
	for _, dir := range write {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		spec.Write = append(spec.Write, dir)
	}
	spec.Private = []string{a.home.Dir, approval.SocketDir(a.home.Dir)}
	if keyFile, _ := a.home.KeyFile(); keyFile != "" {
		spec.Private = append(spec.Private, keyFile)
	}
	spec.Trusted = slices.Clone(policy.Settings().Approval.Command)
	for _, secret := range policy.Secrets("") {
		spec.Trusted = append(spec.Trusted, secret.Command...)
	}
	return nil
}
