package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

func (a *app) initCommand() *cobra.Command {
	var store, keyFile, movedFrom string
	command := &cobra.Command{
		Use:   "init",
		Short: "Choose where secrets are kept; needed only where there is no keychain",
		Example: "  warden init --store file\n  warden init --store file --key-file /media/usb/warden.key\n" +
			"  warden init --moved-from ~/.config/warden",
		Args: arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			store = strings.ToLower(strings.TrimSpace(store))
			switch {
			case store == "file" && movedFrom != "":
				return usagef("--moved-from is for the keychain; an encrypted file moves with its home")
			case store == "file":
				return a.initFile(keyFile)
			case store != "keychain":
				return usagef("--store is keychain or file")
			case keyFile != "":
				return usagef("--key-file goes with --store file")
			case movedFrom != "":
				return a.initMoved(movedFrom)
			default:
				err := a.home.InitKeychain()
				return report([]string{"Secrets are kept in the OS keychain."}, err)
			}
		}),
	}
	flags := command.Flags()
	flags.StringVar(&store, "store", "keychain", "keychain, or file for an age-encrypted file")
	flags.StringVar(&keyFile, "key-file", "", "the file store's key, outside the home; made if it is not there")
	flags.StringVar(&movedFrom, "moved-from", "", "this home's old `folder`, whose keychain items to bring")
	return command
}

func (a *app) initFile(keyFile string) error {
	keyFile, err := a.home.InitFile(keyFile)
	if err != nil {
		return err
	}
	ui.Say("Secrets are kept in an encrypted file in " + a.home.Dir + ".")
	ui.Say("Its key is " + keyFile + ". Back it up; whoever can read it can read your secrets.")
	return nil
}

func (a *app) initMoved(from string) error {
	effects, err := a.home.InitMoved(from)
	if err != nil {
		return err
	}
	ui.Say("Moved this home's keychain items to its new path. Restart any server that runs on it.")
	ui.Say(listing.Effects(effects)...)
	return nil
}
