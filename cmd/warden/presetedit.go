package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

func (a *app) approvalCommand() *cobra.Command {
	var window int
	var confirmAuto bool
	var envFlag string
	command := &cobra.Command{
		Use:   "approval PRESET auto|auto-reads|prompt|deny",
		Short: "Change whether a preset's calls ask a person",
		Example: "  warden approval github-read prompt --window 60\n" +
			"  warden approval github-write auto --reads --confirm-auto\n" +
			"  warden approval repos auto --confirm-auto",
		Args: arguments(2, 2),
		RunE: a.withPolicy(func(c *cobra.Command, policy *home.Policy, args []string) error {
			chosen, err := chosenApproval(args[1], c.Flags())
			if err != nil {
				return err
			}
			if err := checkAuto(chosen, confirmAuto); err != nil {
				return err
			}
			env, err := parseEnvFlag(envFlag)
			if err != nil {
				return err
			}
			if env != "" && !slices.Contains(policy.Envs(), env) {
				const format = "there is no environment %s, so nothing was changed; `warden secret list` shows them"
				return fmt.Errorf(format, env)
			}
			change := approvalChange{approval: chosen, env: env}
			if c.Flags().Changed("window") {
				change.window = &window
			}
			return a.changeApproval(args[0], change)
		}),
	}
	command.Flags().IntVar(&window, "window", 0, "`seconds` for which one approval may cover later calls; 0 for none")
	command.Flags().StringVar(&envFlag, "env", "", "change the approval of this `environment` alone")
	readsFlag(command)
	confirmAutoFlag(command, &confirmAuto)
	return command
}

// approvalChange is what `warden approval` asks for.
type approvalChange struct {
	approval preset.Approval
	// env is empty for the preset's own approval.
	env string
	// window is in seconds, or nil to leave it as it is.
	window *int
}

func (c approvalChange) String() string {
	if c.window == nil {
		return string(c.approval)
	}
	return fmt.Sprintf("%s, window %d s", c.approval, *c.window)
}

func (c approvalChange) write(file *tomlfile.File) error {
	key := "approval"
	if c.env != "" {
		key = "env." + c.env + ".approval"
	}
	if err := file.Set(key, c.approval); err != nil {
		return err
	}
	if c.window == nil {
		return nil
	}
	return file.Set("window", *c.window)
}

// leavesExceptions reports whether some of p's calls may keep an approval other than the new one.
func (c approvalChange) leavesExceptions(p home.Confirmed) bool {
	if c.approval == preset.Deny {
		return false
	}
	differs := func(own preset.Approval) bool { return own != c.approval }
	hasOwnRules := slices.ContainsFunc(p.Rules.About().OwnApprovals, differs)
	hasOwnEnvs := c.env == "" && len(p.Overrides) > 0
	return len(p.Always) > 0 || hasOwnRules || hasOwnEnvs
}

func (a *app) changeApproval(name string, change approvalChange) error {
	intent := audit.Intent{Action: "preset.approval", Preset: name, Env: change.env, Detail: change.String()}
	var hasExceptions bool
	effects, err := a.home.EditPreset(intent, func(p home.Confirmed, file *tomlfile.File) error {
		hasExceptions = change.leavesExceptions(p)
		return change.write(file)
	})
	if err != nil {
		return err
	}
	ui.Say(fmt.Sprintf("Preset %s: %s.", approval.InEnv(name, change.env), change))
	if change.approval == preset.AutoReads {
		ui.Say("Its reads go out with nobody asked, and its writes ask.")
	}
	if hasExceptions {
		const format = "Its rules and environments with an approval of their own keep it; see `warden preset show %s`."
		ui.Say(fmt.Sprintf(format, name))
	}
	ui.Say(listing.Effects(effects)...)
	return nil
}

func (a *app) presetGrant() *cobra.Command {
	var length string
	var forever bool
	command := &cobra.Command{
		Use:     "grant NAME --for DURATION",
		Short:   "Make a preset expire",
		Example: "  warden preset grant github-read --for 1h\n  warden preset grant github-read --forever",
		Args:    arguments(1, 1),
		RunE: a.withPolicy(func(_ *cobra.Command, _ *home.Policy, args []string) error {
			if forever == (length != "") {
				return usagef("give either --for or --forever")
			}
			if forever {
				return a.setExpiry(args[0], nil, "does not expire")
			}
			life, err := listing.ParseDuration(length)
			if err != nil {
				return usagef("--for: %w", err)
			}
			end := time.Now().Add(life).Round(time.Second)
			return a.setExpiry(args[0], end, "expires at "+end.Format(time.DateTime+" MST"))
		}),
	}
	command.Flags().StringVar(&length, "for", "", "how long from now, such as 30m, 1h or 7d")
	command.Flags().BoolVar(&forever, "forever", false, "remove the expiry")
	return command
}

// setExpiry sets a preset's key expires, or removes it if expires is nil. detail says that in words.
func (a *app) setExpiry(name string, expires any, detail string) error {
	intent := audit.Intent{Action: "preset.grant", Preset: name, Detail: detail}
	_, err := a.home.EditPreset(intent, func(_ home.Confirmed, file *tomlfile.File) error {
		return file.Set("expires", expires)
	})
	return report([]string{fmt.Sprintf("Preset %s %s.", name, detail)}, err)
}
