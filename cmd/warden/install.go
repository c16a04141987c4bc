package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/cmd/warden/internal/clients"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) installCommand() *cobra.Command {
	var printOnly, remove bool
	command := &cobra.Command{
		Use:   "install [CLIENT]",
		Short: "Add Warden to an MCP client's configuration",
		Long:  "Add Warden to an MCP client's configuration. With no name, it offers the clients that it finds.",
		Example: "  warden install\n" +
			"  warden install claude-code\n" +
			"  warden install zed --print\n" +
			"  warden install cursor --remove",
		Args: arguments(0, 1),
		RunE: a.withHome(func(_ *cobra.Command, args []string) error {
			switch {
			case printOnly && (remove || len(args) == 0):
				return usagef("--print needs a client's name, and does not go with --remove")
			case printOnly:
				return forChosenClients(args, "", a.printEntry)
			case remove:
				return forChosenClients(args, "Remove Warden from", uninstall)
			default:
				return forChosenClients(args, "Add Warden to", a.install)
			}
		}),
	}
	command.Flags().BoolVar(&printOnly, "print", false, "show the entry, and change nothing")
	command.Flags().BoolVar(&remove, "remove", false, "take the entry out")
	return command
}

// forChosenClients acts on the client that args names, or else on each one that the person agrees to. offer starts
// the question. One client's failure does not stop the others.
func forChosenClients(args []string, offer string, act func(clients.Client) error) error {
	all, err := clients.All()
	if err != nil {
		return err
	}
	if len(args) > 0 {
		client, ok := all.Named(args[0])
		if !ok {
			return usagef("%.24q is not a client; there are %s", args[0], strings.Join(all.Names(), ", "))
		}
		return act(client)
	}
	chosen, err := askWhichClients(all, offer)
	if err != nil {
		return err
	}
	var failures []error
	for _, client := range chosen {
		failures = append(failures, act(client))
	}
	return errors.Join(failures...)
}

func askWhichClients(all clients.List, offer string) (clients.List, error) {
	found := all.Found()
	if len(found) == 0 {
		return nil, fmt.Errorf("no MCP client was found; name one of %s", strings.Join(all.Names(), ", "))
	}
	if !ui.Interactive() {
		return nil, fmt.Errorf("name a client, or run this on a terminal; found: %s", strings.Join(found.Names(), ", "))
	}
	var chosen clients.List
	for _, client := range found {
		if ui.Confirm(fmt.Sprintf("%s %s (%s)?", offer, client.Name, client.Path)) {
			chosen = append(chosen, client)
		}
	}
	return chosen, nil
}

func (a *app) install(client clients.Client) error {
	changed, err := client.Install(a.home.Dir)
	if err != nil {
		return err
	}
	if changed {
		ui.Say(fmt.Sprintf("Added Warden to %s. Restart %s to use it.", client.Path, client.Name))
	} else {
		ui.Say("Warden is already in " + client.Path + ".")
	}
	return nil
}

func uninstall(client clients.Client) error {
	changed, err := client.Uninstall()
	if err != nil {
		return err
	}
	if changed {
		ui.Say("Removed Warden from " + client.Path + ".")
	} else {
		ui.Say("Warden is not in " + client.Path + ".")
	}
	return nil
}

func (a *app) printEntry(client clients.Client) error {
	entry, err := clients.NewEntry(a.home.Dir)
	if err != nil {
		return err
	}
	snippet, err := client.Snippet(entry)
	if err != nil {
		return err
	}
	ui.Say("For " + client.Path + ":")
	return ui.Print(string(snippet))
}
