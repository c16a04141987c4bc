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
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/cmd/warden/internal/inside"
	"github.com/warden/warden/cmd/warden/internal/pace"
	"github.com/warden/warden/cmd/warden/internal/proxy"
	"github.com/warden/warden/cmd/warden/internal/sandbox/agent"
	"github.com/warden/warden/cmd/warden/internal/sandbox/network"
	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// Options are what the user asks of a run.
type Options struct {
	Command []string
	home.RunFlags
	NoSandbox bool
	// Explain prints the plan in place of running the command.
	Explain bool
	// Save adds RunFlags to those that are saved for the project. Forget drops the saved ones first.
	Save, Forget bool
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
	// savedWords are the saved flags that apply, and toSave is what Save or Forget leaves of them.
	savedWords []string
	toSave     home.SavedRun

	agent agent.Agent
	// served are the presets that the proxy serves.
	served []servedPreset
	// servedByKind are those whose own kinds serve them, at places. That takes a sandbox.
	servedByKind []*kind.Preset
	places       []kind.Place
	// signers are the signing presets.
	signers []signer

	hosts  *proxy.Hosts
	broker *broker.Broker
	proxy  *proxy.Proxy
	hints  hints
	// givenPorts are those of Publish that are not only saved.
	givenPorts []string
	// published are the ports of Publish.
	published []network.Publication
}

// Run runs the command, and returns how it ended. An error that wraps sandbox.ErrUnavailable means that it would run
// with NoSandbox.
func Run(host Host, options Options) (process.Exit, error) {
	r := &run{Host: host, Options: options, agent: agent.Find(options.Command)}
	r.Client.Name = "run " + filepath.Base(options.program())
	r.Client.Server = true
	if err := r.settleFlags(); err != nil {
		return process.Exit{}, err
	}
	if err := r.choosePresets(); err != nil {
		return process.Exit{}, err
	}
	if err := r.chooseHosts(); err != nil {
		return process.Exit{}, err
	}
	if err := r.choosePorts(); err != nil {
		return process.Exit{}, err
	}

	takeBack := ui.Lend(notify)
	defer takeBack()
	pace.Start()
	r.broker = broker.New(r.Home, ui.Warn)
	defer r.broker.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var err error
	r.proxy, err = proxy.New(ctx, proxy.Config{
		Broker:       r.broker,
		Client:       r.Client,
		Presets:      r.presetsByOrigin(),
		Hosts:        r.hosts,
		ServiceHosts: r.serviceHosts(),
		SpoolDir:     r.Home.Dir,
		Warn:         ui.Warn,
		Hint:         r.hints.tell,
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
