package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/netutil"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/daemon"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

type serveFlags struct {
	listen, cert, key string
	behindProxy       bool
	publicURLs        listFlag
	wait              time.Duration
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:     "serve",
		Short:   "Serve the tools over HTTP, with a page for approvals and the log",
		Example: "  warden serve\n  warden serve --listen :8765 --tls-cert cert.pem --tls-key key.pem --public-url https://warden.example.com:8765",
		Args:    arguments(0, 0),
		RunE: a.withPolicy(func(_ *cobra.Command, policy *home.Policy, _ []string) error {
			d := &daemon.Daemon{Home: a.home, Version: version(), Warn: ui.Warn}
			var err error
			if d.PublicURLs, err = parsePublicURLs(f.publicURLs); err != nil {
				return err
			}
			if d.Client, err = asServer(broker.Client{ApprovalWait: f.wait}); err != nil {
				return err
			}
			if refusal := d.Client.CheckDefault(policy); refusal != nil {
				return refusal
			}
			listener, address, err := f.open()
			if err != nil {
				return err
			}
			ctx := untilSignal()
			if ui.Say("Listening on " + address); len(policy.Keys()) == 0 {
				ui.Say("There are no keys yet, so nobody can get in. Make one with `warden key add`.")
			}
			d.Broker = broker.New(a.home, ui.Warn)
			defer d.Broker.Close()
			defer d.Close()
			return serve(ctx, listener, d)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8765", "the `address` to listen on")
	flags.StringVar(&f.cert, "tls-cert", "", "serve TLS with the certificate in this `file`")
	flags.StringVar(&f.key, "tls-key", "", "the `file` with the certificate's key")
	flags.BoolVar(&f.behindProxy, "behind-proxy", false, "allow plain HTTP off loopback, since a proxy or a private network protects it")
	flags.Var(&f.publicURLs, "public-url", "further URLs by which it is reached, such as http://host.docker.internal:8765")
	waitFlag(command, &f.wait)
	return command
}

func parsePublicURLs(texts []string) (all []*url.URL, err error) {
	for _, text := range texts {
		u, err := url.Parse(strings.TrimRight(strings.ToLower(text), "/"))
		if err != nil || u.Hostname() == "" || u.Path != "" || !slices.Contains([]string{"http", "https"}, u.Scheme) {
			return nil, usagef("--public-url is a scheme and a host, such as https://warden.example.com, with no path")
		}
		// A browser leaves the usual port out of Origin.
		u.Host = strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
		all = append(all, u)
	}
	return all, nil
}

func (f serveFlags) open() (listener net.Listener, address string, err error) {
	const maxConnections = 1024
	at, err := net.ResolveTCPAddr("tcp", f.listen)
	switch {
	case err != nil:
		return nil, "", usagef("--listen: %w", err)
	case (f.cert == "") != (f.key == ""):
		return nil, "", usagef("--tls-cert and --tls-key go together")
	case !at.IP.IsLoopback() && f.cert == "" && !f.behindProxy:
		return nil, "", usagef("off loopback, keys would cross the network in the clear; give --tls-cert and --tls-key, or --behind-proxy")
	}
	var certificate tls.Certificate
	if f.cert != "" {
		if certificate, err = tls.LoadX509KeyPair(f.cert, f.key); err != nil {
			return nil, "", fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
	}
	if listener, err = net.ListenTCP("tcp", at); err != nil {
		return nil, "", err
	}
	if listener = netutil.LimitListener(listener, maxConnections); f.cert == "" {
		return listener, "http://" + listener.Addr().String(), nil
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	return tls.NewListener(listener, config), "https://" + listener.Addr().String(), nil
}

// serve finishes the calls in flight when ctx ends.
func serve(ctx context.Context, listener net.Listener, d *daemon.Daemon) error {
	const grace = 80 * time.Second // a whole wait for approval, and a whole call
	calls, cancelCalls := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelCalls()
	server := &http.Server{
		Handler: d.Handler(calls), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: daemon.TransferTime, IdleTimeout: time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	time.AfterFunc(grace, cancelCalls)
	last, stop := context.WithTimeout(context.WithoutCancel(ctx), grace+5*time.Second)
	defer stop()
	return errors.Join(server.Shutdown(last), server.Close())
}
