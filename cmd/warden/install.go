package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/cmd/warden/internal/clients"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) installCommand() *cobra.Command {
	var printOnly, remove bool
	command := &cobra.Command{
		Use:     "install [CLIENT]",
		Short:   "Add Warden to an MCP client's configuration",
		Long:    "Add Warden to an MCP client's configuration. With no name, it offers the clients that it finds.",
		Example: "  warden install\n  warden install claude-code\n  warden install zed --print\n  warden install cursor --remove",
		Args:    arguments(0, 1),
		RunE: a.withHome(func(_ *cobra.Command, args []string) error {
			if printOnly && (remove || len(args) == 0) {
				return usagef("--print needs a client's name, and does not go with --remove")
			}
			chosen, err := chooseClients(args, remove)
			for _, client := range chosen {
				switch {
				case remove:
					err = errors.Join(err, uninstall(client))
				case printOnly:
					err = a.printEntry(client)
				default:
					err = errors.Join(err, a.install(client))
				}
			}
			return err
		}),
		ValidArgsFunction: completeEach(func() []string {
			all, _ := clients.All()
			return clientNames(all)
		}),
	}
	command.Flags().BoolVar(&printOnly, "print", false, "show the entry, and change nothing")
	command.Flags().BoolVar(&remove, "remove", false, "take the entry out")
	return command
}

func clientNames(all []clients.Client) (names []string) {
	for _, client := range all {
		names = append(names, client.Name)
	}
	return names
}

func chooseClients(args []string, remove bool) ([]clients.Client, error) {
	all, err := clients.All()
	if err != nil {
		return nil, err
	}
	known := strings.Join(clientNames(all), ", ")
	if len(args) > 0 {
		if i := slices.Index(clientNames(all), strings.ToLower(args[0])); i >= 0 {
			return all[i : i+1], nil
		}
		return nil, usagef("%.24q is not a client; there are %s", args[0], known)
	}
	found := slices.DeleteFunc(all, func(c clients.Client) bool { return !c.Found() })
	if len(found) == 0 {
		return nil, fmt.Errorf("no MCP client was found; name one of %s", known)
	}
	if !ui.Interactive() {
		return nil, fmt.Errorf("name a client, or run this on a terminal; found: %s", strings.Join(clientNames(found), ", "))
	}
	question := map[bool]string{false: "Add Warden to %s (%s)?", true: "Remove Warden from %s (%s)?"}[remove]
	return slices.DeleteFunc(found, func(c clients.Client) bool { return !ui.Confirm(fmt.Sprintf(question, c.Name, c.Path)) }), nil
}

// entry names everything in full, since a client has its own PATH and no variables.
func (a *app) entry() (clients.Entry, error) {
	program, err := os.Executable()
	if err != nil {
		return clients.Entry{}, err
	}
	if strings.Contains(program, string(filepath.Separator)+"go-build") && filepath.Base(filepath.Dir(program)) == "exe" {
		return clients.Entry{}, errors.New("`go run` deletes its binary; use `go install`, and run that one")
	}
	// A package manager's link outlives the versioned file behind it.
	if link, err := exec.LookPath(filepath.Base(program)); err == nil && sameFile(link, program) {
		program = link
	}
	return clients.Entry{Command: program, Args: []string{"mcp", "--home", a.home.Dir}}, nil
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// withHome returns the user's own arguments to `warden mcp`, with --home set.
func withHome(args []string, home string) []string {
	args = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--home=") })
	if at := slices.Index(args, "--home"); at >= 0 && at+1 < len(args) {
		args[at+1] = home
		return args
	}
	return append(args, "--home", home)
}

func (a *app) install(client clients.Client) error {
	entry, err := a.entry()
	if err != nil {
		return err
	}
	current, err := client.Entry()
	if err != nil {
		return err
	}
	if current != nil && current.IsRemote() {
		return fmt.Errorf("%s reaches Warden over HTTP; to replace that entry, run this with --remove first", client.Path)
	}
	if current != nil && slices.Contains(current.Args, "mcp") {
		if entry.Args = withHome(current.Args, a.home.Dir); current.Command == entry.Command && slices.Equal(current.Args, entry.Args) {
			ui.Say("Warden is already in " + client.Path + ".")
			return nil
		}
	}
	return report([]string{fmt.Sprintf("Added Warden to %s. Restart %s to use it.", client.Path, client.Name)}, client.Write(&entry))
}

func uninstall(client clients.Client) error {
	if current, err := client.Entry(); err != nil || current == nil {
		return report([]string{"Warden is not in " + client.Path + "."}, err)
	}
	return report([]string{"Removed Warden from " + client.Path + "."}, client.Write(nil))
}

func (a *app) printEntry(client clients.Client) error {
	entry, err := a.entry()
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
