package main

import (
	"strings"

	"github.com/spf13/cobra"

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
			switch store = strings.ToLower(strings.TrimSpace(store)); {
			case store == "file" && movedFrom != "":
				return usagef("--moved-from is for the keychain; an encrypted file moves with its home")
			case store == "file":
				return a.initFile(keyFile)
			case store != "keychain":
				return usagef("--store is keychain or file")
			case keyFile != "":
				return usagef("--key-file goes with --store file")
			case movedFrom != "":
				return report(a.home.InitMoved(movedFrom))
			default:
				return report([]string{"Secrets are kept in the OS keychain."}, a.home.InitKeychain())
			}
		}),
	}
	command.Flags().StringVar(&store, "store", "keychain", "keychain, or file for an age-encrypted file")
	command.Flags().StringVar(&keyFile, "key-file", "", "the file store's key, outside the home; made if it is not there")
	command.Flags().StringVar(&movedFrom, "moved-from", "", "this home's old `folder`, whose keychain items to bring")
	return command
}

func (a *app) initFile(keyFile string) error {
	keyFile, err := a.home.InitFile(keyFile)
	if err == nil {
		ui.Say("Secrets are kept in an encrypted file in "+a.home.Dir+".",
			"Its key is "+keyFile+". Back it up; whoever can read it can read your secrets.")
	}
	return err
}
