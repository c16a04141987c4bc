// Package run is `warden run`: it starts a command that can use the user's presets, and cannot get at their secrets.
package run

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/inside"
	"github.com/warden/warden/cmd/warden/internal/pace"
	"github.com/warden/warden/cmd/warden/internal/proxy"
	"github.com/warden/warden/cmd/warden/internal/sandbox/agent"
	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// Options are what the user asks of a run.
type Options struct {
	Command []string
	// Env is the only environment that the run may use, or "".
	Env string
	// Presets are the only ones that the run may use, in order of preference. It is nil for all.
	Presets []string
	// OnlyPresets closes every host that is no preset's, and not among AllowedHosts.
	OnlyPresets  bool
	AllowedHosts []string
	// Read, Write and Hide are further paths that the command may read, may write, and does not see.
	Read, Write, Hide []string
	// Pass are the names of variables that the command gets although they look like credentials.
	Pass []string
	// Publish are the sandbox's ports that are opened on the host's loopback.
	Publish   []string
	NoSandbox bool
}

// A Host is what a run takes from the Warden that starts it.
type Host struct {
	Home   *home.Home
	Policy *home.Policy
	// Client is who the run calls as, before its options narrow it.
	Client broker.Client
	// Inside returns the server for `warden mcp` and `warden call` in the sandbox.
	Inside func(*broker.Broker, broker.Client) *inside.Server
}

// An OptionError is a fault in what the user asked for.
type OptionError struct{ error }

// A run is one command, and what serves it.
type run struct {
	Host
	Options
	agent agent.Agent
	// served are the presets that the proxy serves.
	served []servedPreset
	hosts  *proxy.Hosts
	broker *broker.Broker
	proxy  *proxy.Proxy
}

// Run runs the command, and returns how it ended. An error that wraps sandbox.ErrUnavailable means that it would run
// with NoSandbox.
func Run(host Host, options Options) (process.Exit, error) {
	r := &run{Host: host, Options: options, agent: agent.Find(options.Command[0])}
	r.Client.Name = "run " + filepath.Base(options.Command[0])
	r.Client.Server = true
	if err := r.choosePresets(); err != nil {
		return process.Exit{}, err
	}
	if err := r.chooseHosts(); err != nil {
		return process.Exit{}, err
	}

	pace.Start()
	r.broker = broker.New(r.Home, ui.Warn)
	defer r.broker.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var err error
	r.proxy, err = proxy.New(ctx, proxy.Config{
		Broker:   r.broker,
		Client:   r.Client,
		Presets:  r.presetsByOrigin(),
		Hosts:    r.hosts,
		SpoolDir: r.Home.Dir,
		Warn:     ui.Warn,
	})
	if err != nil {
		return process.Exit{}, err
	}
	defer r.proxy.Close()
	defer cancel()

	if r.NoSandbox {
		return r.withoutSandbox()
	}
	return r.inSandbox()
}

// chooseHosts decides where tunnels may lead.
func (r *run) chooseHosts() error {
	r.hosts = &proxy.Hosts{Only: r.OnlyPresets, Downloads: r.isDownloadHost}
	for _, host := range r.AllowedHosts {
		if err := r.hosts.Allow(host); err != nil {
			return optionErrorf("--allow-host: %w", err)
		}
	}
	return nil
}

func (r *run) isDownloadHost(u *url.URL) bool {
	return slices.ContainsFunc(r.served, func(p servedPreset) bool { return p.rules.Downloads(u) })
}

func optionErrorf(format string, args ...any) error { return OptionError{fmt.Errorf(format, args...)} }
