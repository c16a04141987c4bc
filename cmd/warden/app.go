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
	// started is set once the command line has been parsed.
	started bool
	home    *home.Home
	// exit is that of the program that `warden run` started.
	exit process.Exit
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

func (a *app) open() error {
	if sandbox.IsInside() {
		return inside.ErrOnlyTools
	}
	dir, err := a.chooseDir()
	if err != nil {
		return err
	}
	opened, err := home.Open(dir, kinds)
	if err != nil {
		return err
	}
	opened.Actor = actor()
	a.home = opened
	return nil
}

func (a *app) chooseDir() (string, error) {
	if dir := cmp.Or(a.homeDir, os.Getenv("WARDEN_HOME")); dir != "" {
		return dir, nil
	}
	dir, err := home.DefaultDir()
	if err != nil {
		return "", fmt.Errorf("%w; name Warden's folder with --home", err)
	}
	return dir, nil
}

// actor returns who the log says makes this command's changes.
func actor() string {
	if name := os.Getenv("WARDEN_ACTOR"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return fmt.Sprint("uid ", os.Getuid())
}

// withPolicy opens the home, and reads the policy for run.
func (a *app) withPolicy(run func(c *cobra.Command, policy *home.Policy, args []string) error) action {
	return a.withHome(func(c *cobra.Command, args []string) error {
		policy, err := a.policyOrOfferFile()
		if err != nil {
			return err
		}
		warnOfSettings(policy)
		return run(c, policy, args)
	})
}

// policyOrOfferFile reads the policy. If a new home has no keychain, it offers a person the file store.
func (a *app) policyOrOfferFile() (*home.Policy, error) {
	policy, err := a.home.Policy()
	if !errors.Is(err, home.ErrNoStore) || !ui.Interactive() {
		return policy, err
	}
	if !ui.Confirm("The OS keychain cannot be reached. Keep secrets in an encrypted file instead?") {
		return nil, err
	}
	if err := a.initFile(""); err != nil {
		return nil, err
	}
	return a.home.Policy()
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

// report says that a change was made, unless it ended in err.
func report(sentences []string, err error) error {
	if err != nil {
		return err
	}
	ui.Say(sentences...)
	return nil
}

// reportEffects is report for a change that returns its effects.
func reportEffects(effects []home.Effect, err error) error {
	return report(listing.Effects(effects), err)
}

// untilSignal returns a context that ends at the first interrupt. The second one kills.
func untilSignal() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx
}
