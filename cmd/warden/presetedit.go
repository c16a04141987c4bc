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
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

func (a *app) approvalCommand() *cobra.Command {
	var window int
	var confirmAuto bool
	var env string
	command := &cobra.Command{
		Use:     "approval PRESET auto|prompt|deny",
		Short:   "Change whether a preset's calls ask a person",
		Example: "  warden approval github-read prompt --window 60\n  warden approval repos auto --confirm-auto",
		Args:    arguments(2, 2),
		RunE: a.withPolicy(func(c *cobra.Command, policy *home.Policy, args []string) error {
			chosen, err := preset.ParseApproval(args[1])
			if err != nil {
				return usageError{err}
			}
			if err := checkAuto(chosen, confirmAuto); err != nil {
				return err
			}
			if env, err = parseEnvFlag(env); err != nil {
				return err
			}
			key := "approval"
			if env != "" && !slices.Contains(policy.Envs(), env) {
				return fmt.Errorf("there is no environment %s, so nothing was changed; `warden secret list` shows them", env)
			} else if env != "" {
				key = "env." + env + ".approval"
			}
			detail, setsWindow := string(chosen), c.Flags().Changed("window")
			if setsWindow {
				detail += fmt.Sprintf(", window %d s", window)
			}
			done := []string{fmt.Sprintf("Preset %s: %s.", approval.InEnv(args[0], env), detail)}
			intent := audit.Intent{Action: "preset.approval", Preset: args[0], Env: env, Detail: detail}
			notes, err := a.home.EditPreset(intent, func(p home.Confirmed, file *tomlfile.File) error {
				hasOwn := func(own preset.Approval) bool { return own != chosen }
				if chosen != preset.Deny && (len(p.Always) > 0 || slices.ContainsFunc(p.Rules.About().OwnApprovals, hasOwn) || env == "" && len(p.Overrides) > 0) {
					done = append(done, "Its rules and environments with an approval of their own keep it; see `warden preset show "+p.Name+"`.")
				}
				if err := file.Set(key, chosen); err != nil || !setsWindow {
					return err
				}
				return file.Set("window", window)
			})
			return report(append(done, notes...), err)
		}),
	}
	command.Flags().IntVar(&window, "window", 0, "`seconds` for which one approval may cover later calls; 0 for none")
	command.Flags().StringVar(&env, "env", "", "change the approval of this `environment` alone")
	confirmAutoFlag(command, &confirmAuto)
	return command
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
			var expires any
			detail := "does not expire"
			if !forever {
				d, err := listing.ParseDuration(length)
				if err != nil {
					return usagef("--for: %w", err)
				}
				end := time.Now().Add(d).Round(time.Second)
				expires, detail = end, "expires at "+end.Format(time.DateTime+" MST")
			}
			intent := audit.Intent{Action: "preset.grant", Preset: args[0], Detail: detail}
			_, err := a.home.EditPreset(intent, func(_ home.Confirmed, file *tomlfile.File) error { return file.Set("expires", expires) })
			return report([]string{fmt.Sprintf("Preset %s %s.", args[0], detail)}, err)
		}),
	}
	command.Flags().StringVar(&length, "for", "", "how long from now, such as 30m, 1h or 7d")
	command.Flags().BoolVar(&forever, "forever", false, "remove the expiry")
	return command
}
