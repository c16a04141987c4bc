package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/dotenv"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

func (a *app) secretImport() *cobra.Command {
	var flags secretFlags
	return flags.register(&cobra.Command{
		Use:     "import FILE",
		Short:   "Store the keys of a .env file; overwrites nothing, and leaves the file alone",
		Example: "  warden secret import .env --env dev --tag shop",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(c *cobra.Command, _ *home.Policy, args []string) error {
			// The flags say the same of every key, so any name will do here.
			shared, err := flags.change(c, "imported")
			if err != nil {
				return err
			}
			file, err := readDotEnv(args[0])
			if err != nil {
				return err
			}
			changes, unread := changesFor(file.Entries, shared)
			return errors.Join(a.importSecrets(args[0], changes), unread)
		}),
	}, "host", "tag")
}

// readDotEnv takes a pipe too, which is how a password manager hands over such a file.
func readDotEnv(path string) (dotenv.File, error) {
	source, err := os.Open(path)
	if err != nil {
		return dotenv.File{}, err
	}
	defer source.Close()
	file, err := dotenv.Read(source)
	if err != nil {
		return dotenv.File{}, fmt.Errorf("%s: %w; nothing was imported", path, err)
	}
	return file, nil
}

// changesFor returns a copy of shared for each entry that can be stored, sorted by name, and tells the person of
// the others. If one of those could not be read, it returns errShown too.
func changesFor(entries []dotenv.Entry, shared home.SecretChange) (changes []home.SecretChange, unread error) {
	for _, entry := range entries {
		label := fmt.Sprintf("line %d", entry.Line)
		// A name that is not fit may be a token, and is not shown.
		unfit := preset.CheckName(entry.Name)
		if unfit == nil {
			label = entry.Name + " on " + label
		}
		if entry.ReplacedOn != 0 {
			ui.Say(fmt.Sprintf("Skipped %s, which line %d sets again.", label, entry.ReplacedOn))
			continue
		}
		if unfit == nil && entry.Skipped == nil && strings.TrimSpace(entry.Value) == "" {
			ui.Say("Skipped " + label + ", which is empty.")
			continue
		}
		value, err := secretOf(entry, unfit)
		if err != nil {
			ui.Say(fmt.Sprintf("Skipped %s: %v.", label, err))
			unread = errShown
			continue
		}
		change := shared
		change.Name = entry.Name
		change.Value = value
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b home.SecretChange) int { return strings.Compare(a.Name, b.Name) })
	return changes, unread
}

func secretOf(entry dotenv.Entry, unfitName error) (keychain.Secret, error) {
	if entry.Skipped != nil {
		return keychain.Secret{}, entry.Skipped
	}
	if unfitName != nil {
		return keychain.Secret{}, unfitName
	}
	// ReadSecret drops one line end, which must not be the value's own.
	return keychain.ReadSecret(strings.NewReader(entry.Value + "\r\n"))
}

func (a *app) importSecrets(path string, changes []home.SecretChange) error {
	kept, err := a.home.ImportSecrets(changes)
	if err != nil {
		ui.Warn(listing.WithNextStep(err))
		return errShown
	}
	existed := map[home.SecretID]bool{}
	for _, id := range kept {
		existed[id] = true
	}
	var imported strings.Builder
	for _, change := range changes {
		if existed[change.SecretID] {
			ui.Say("Skipped " + change.Name + ", which already exists.")
		} else {
			imported.WriteString(change.Name + "\n")
		}
	}
	err = ui.Print(imported.String())
	ui.Say(fmt.Sprintf("Imported %d. %s still holds the values; remove them there once you no longer need them.",
		len(changes)-len(kept), path))
	return err
}
