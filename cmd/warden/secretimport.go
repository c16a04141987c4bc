package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/envimport"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) secretImport() *cobra.Command {
	var flags secretFlags
	command := &cobra.Command{
		Use:     "import FILE",
		Short:   "Store the keys of a .env file; overwrites nothing, and leaves the file alone",
		Example: "  warden secret import .env --env dev --tag shop",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(c *cobra.Command, _ *home.Policy, args []string) error {
			shared, err := flags.unnamedChange(c)
			if err != nil {
				return err
			}
			if shared.Origins, err = flags.targets(kinds[0]); err != nil {
				return err
			}
			result, err := envimport.Import(a.home, args[0], shared)
			if err != nil {
				return err
			}
			return showImport(args[0], result)
		}),
	}
	flags.addEnv(command)
	flags.addHost(command)
	flags.addDescription(command)
	return command
}

func showImport(path string, result envimport.Report) error {
	ui.Say(result.Skipped...)
	for _, name := range result.Imported {
		if err := ui.Print(name + "\n"); err != nil {
			return err
		}
	}
	const summary = "Imported %d. %s still holds the values; remove them there once you no longer need them."
	ui.Say(fmt.Sprintf(summary, len(result.Imported), path))
	if result.Incomplete {
		return errShown
	}
	return nil
}
