package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

func (a *app) presetAddQuery() *cobra.Command {
	var query db.Query
	var confirmAuto bool
	command := &cobra.Command{
		Use:   "add-query PRESET NAME --template SQL",
		Short: "Give a database's preset a statement that an agent runs by its name",
		Example: "  warden preset add-query db order --readonly --param-types int \\\n" +
			"      --template 'SELECT * FROM orders WHERE id = $1'",
		Args: arguments(2, 2),
		RunE: a.withPolicy(func(c *cobra.Command, _ *home.Policy, args []string) (err error) {
			query.Name = args[1]
			if err := preset.CheckName(query.Name); err != nil {
				return usageError{err}
			}
			if c.Flags().Changed("approval") {
				if query.Approval, err = preset.ParseApproval(string(query.Approval)); err != nil {
					return usageError{err}
				}
			}
			if err := checkAuto(query.Approval, confirmAuto); err != nil {
				return err
			}
			return a.addQuery(args[0], query)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&query.Template, "template", "",
		"the `statement`, with $1 or ? for each parameter; on Redis, a command that the parameters follow")
	flags.StringSliceVar(&query.ParamTypes, "param-types", nil,
		"the parameters' `types` in order: int, number, bool, text or json, with ? after one that may be null")
	flags.BoolVar(&query.ReadOnly, "readonly", false, "have the server hold it to reading; otherwise it is a write")
	flags.StringVar(&query.Description, "description", "", "what the agent is told that it is for")
	flags.StringVar((*string)(&query.Approval), "approval", "",
		"auto, prompt or deny (default: the preset's for a read, and prompt for a write)")
	flags.IntVar(&query.MaxAffected, "max-affected", 0, "the most `rows` that a write may change (default 100)")
	confirmAutoFlag(command, &confirmAuto)
	return command
}

func (a *app) addQuery(name string, query db.Query) error {
	intent := audit.Intent{Action: "preset.add-query", Preset: name, Detail: query.Name}
	effects, err := a.home.EditPreset(intent, func(p home.Confirmed, file *tomlfile.File) error {
		return db.AddQuery(p.Preset, file, query)
	})
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", asFlagError(err))
	}
	ui.Say("Preset " + name + " now has the query " + query.Name + ".")
	ui.Say(listing.Effects(effects)...)
	return nil
}
