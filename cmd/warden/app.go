package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"os/user"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/inside"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// app is what the commands share.
type app struct {
	homeDir string
	started bool // the command line has parsed
	home    *home.Home
	exit    process.Exit // of the command that run started
}

type action func(c *cobra.Command, args []string) error

// withHome opens the home for run, and leaves the store alone.
func (a *app) withHome(run action) action {
	return func(c *cobra.Command, args []string) error {
		if err := a.open(); err != nil {
			return err
		}
		return run(c, args)
	}
}

func (a *app) open() (err error) {
	if sandbox.IsInside() {
		return inside.ErrOnlyTools
	}
	dir := cmp.Or(a.homeDir, os.Getenv("WARDEN_HOME"))
	if dir == "" {
		if dir, err = home.DefaultDir(); err != nil {
			return fmt.Errorf("%w; name Warden's folder with --home", err)
		}
	}
	if a.home, err = home.Open(dir, kinds); err == nil {
		a.home.Actor = actor()
	}
	return err
}

func actor() string {
	if name := os.Getenv("WARDEN_ACTOR"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return fmt.Sprint("uid ", os.Getuid())
}

// withPolicy reads the policy for run. With no keychain, it offers the file store first.
func (a *app) withPolicy(run func(c *cobra.Command, policy *home.Policy, args []string) error) action {
	return a.withHome(func(c *cobra.Command, args []string) error {
		policy, err := a.home.Policy()
		if errors.Is(err, home.ErrNoStore) && ui.Interactive() &&
			ui.Confirm("The OS keychain cannot be reached. Keep secrets in an encrypted file instead?") {
			if err = a.initFile(""); err == nil {
				policy, err = a.home.Policy()
			}
		}
		if err != nil {
			return err
		}
		warnOfSettings(policy)
		return run(c, policy, args)
	})
}

func warnOfSettings(policy *home.Policy) {
	if err := policy.CheckSettings(); err != nil {
		ui.Warn(fmt.Errorf("%w (the last confirmed settings stay in force)", listing.WithNextStep(err)))
	}
}

func (a *app) close() error {
	if a.home == nil {
		return nil
	}
	return a.home.Close()
}

// report shows what a change to the home did.
func report(notes []string, err error) error {
	if err == nil {
		ui.Say(notes...)
	}
	return err
}

// untilSignal returns a context that ends at the first interrupt. The second one kills.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx
}
