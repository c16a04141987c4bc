package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/daemon"
	"github.com/warden/warden/cmd/warden/internal/httpserver"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

type serveFlags struct {
	address           string
	certFile, keyFile string
	behindProxy       bool
	publicURLs        listFlag
	wait              time.Duration
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the tools over HTTP, with a page for approvals and the log",
		Example: "  warden serve\n" +
			"  warden serve --listen :8765 --tls-cert cert.pem --tls-key key.pem " +
			"--public-url https://warden.example.com:8765",
		Args: arguments(0, 0),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, _ []string) error {
			return a.serve(f, policy)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&f.address, "listen", "127.0.0.1:8765", "the `address` to listen on")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve TLS with the certificate in this `file`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the `file` with the certificate's key")
	flags.BoolVar(&f.behindProxy, "behind-proxy", false,
		"allow plain HTTP off loopback, since a proxy or a private network protects it")
	flags.Var(&f.publicURLs, "public-url",
		"further URLs by which it is reached, such as http://host.docker.internal:8765")
	waitFlag(command, &f.wait)
	return command
}

func (a *app) serve(f serveFlags, policy *home.Policy) error {
	publicURLs, err := f.parsePublicURLs()
	if err != nil {
		return err
	}
	client, err := asServer(broker.Client{ApprovalWait: f.wait})
	if err != nil {
		return err
	}
	if refusal := client.CheckDefault(policy); refusal != nil {
		return refusal
	}
	endpoint, err := f.endpoint()
	if err != nil {
		return err
	}
	listener, address, err := endpoint.Listen()
	if errors.Is(err, httpserver.ErrCleartext) {
		return usagef("%w; give --tls-cert and --tls-key, or --behind-proxy", err)
	}
	if err != nil {
		return err
	}

	// Signals are caught before the announcement, since whoever reads it may send one at once.
	ctx := untilSignal()
	ui.Say("Listening on " + address)
	if len(policy.Keys()) == 0 {
		ui.Say("There are no keys yet, so nobody can get in. Make one with `warden key add`.")
	}
	b := broker.New(a.home, ui.Warn)
	defer b.Close()
	d := &daemon.Daemon{
		Home:       a.home,
		Broker:     b,
		Client:     client,
		PublicURLs: publicURLs,
		Version:    version(),
		Warn:       ui.Warn,
	}
	defer d.Close()
	return httpserver.Serve(ctx, listener, d)
}

func (f serveFlags) parsePublicURLs() ([]*url.URL, error) {
	var all []*url.URL
	for _, text := range f.publicURLs {
		u, ok := httpserver.ParsePublicURL(text)
		if !ok {
			return nil, usagef("--public-url is a scheme and a host, such as https://warden.example.com, with no path")
		}
		all = append(all, u)
	}
	return all, nil
}

func (f serveFlags) endpoint() (httpserver.Endpoint, error) {
	address, err := net.ResolveTCPAddr("tcp", f.address)
	if err != nil {
		return httpserver.Endpoint{}, usagef("--listen: %w", err)
	}
	endpoint := httpserver.Endpoint{Address: address, BehindProxy: f.behindProxy}
	if f.certFile == "" && f.keyFile == "" {
		return endpoint, nil
	}
	if f.certFile == "" || f.keyFile == "" {
		return httpserver.Endpoint{}, usagef("--tls-cert and --tls-key go together")
	}
	certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
	if err != nil {
		return httpserver.Endpoint{}, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	endpoint.Certificate = &certificate
	return endpoint, nil
}
