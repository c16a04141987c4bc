package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/cmd/warden/internal/homeinbox"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// needPerson keeps a script, or an agent's shell tool, from widening access by accident.
func needPerson(c *cobra.Command) error {
	if !ui.IsTerminal(os.Stdin) || !ui.IsTerminal(os.Stdout) {
		return fmt.Errorf("`%s` needs a person at a terminal", c.CommandPath())
	}
	return nil
}

func (a *app) approveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "approve",
		Short:   "Open the inbox, to answer calls that wait for you",
		Example: "  warden approve",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(c *cobra.Command, _ []string) error {
			if err := needPerson(c); err != nil {
				return err
			}
			return homeinbox.Run(untilSignal(), a.home)
		}),
	}
}

func (a *app) pendingCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "pending",
		Short:   "List the calls that wait for you",
		Example: "  warden pending",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			survey := approval.Look(approval.SocketDir(a.home.Dir), "")
			headings := []string{"ID", "WAITING", "CLIENT", "PRESET", "ENV", "CALL"}
			return printList(survey.Waiting, asJSON, "Nothing is waiting.", headings, pendingRow)
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func pendingRow(w approval.Waiting) []string {
	waited := time.Since(w.Time).Round(time.Second)
	return []string{w.ID, waited.String(), w.Client, w.Preset, w.Env, w.Verb + " " + w.Object}
}

func (a *app) lockCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "lock",
		Short:   "Stop every call, on every server, until unlock",
		Example: "  warden lock",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			err := a.home.Lock("")
			return report([]string{"Locked. No call goes out until `warden unlock`."}, err)
		}),
	}
}

func (a *app) unlockCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unlock",
		Short:   "Let calls go again",
		Example: "  warden unlock",
		Args:    arguments(0, 0),
		RunE: a.withHome(func(c *cobra.Command, _ []string) error {
			if err := needPerson(c); err != nil {
				return err
			}
			err := a.home.Unlock()
			return report([]string{"Unlocked."}, err)
		}),
	}
}
