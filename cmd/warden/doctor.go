package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/clients"
	"github.com/warden/warden/cmd/warden/internal/listing"
	"github.com/warden/warden/keychain"
)

type level string

const (
	fine    level = "ok"
	warning level = "warning"
	fault   level = "fault"
)

// A finding that is not fine says how to mend it.
type finding struct {
	Level   level  `json:"level"`
	Area    string `json:"area"`
	Finding string `json:"finding"`
}

type doctor struct {
	home     *home.Home
	area     string
	findings []finding
}

func (d *doctor) add(l level, format string, args ...any) {
	d.findings = append(d.findings, finding{l, d.area, fmt.Sprintf(format, args...)})
}

// examine runs check, and notes what it returns if it found nothing wrong.
func (d *doctor) examine(area string, check func() string) {
	d.area = area
	before := len(d.findings)
	if summary := check(); len(d.findings) == before {
		d.add(fine, "%s", summary)
	}
}

func (a *app) doctorCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use: "doctor", Short: "Check the set-up, and say how to mend what is wrong; sends no request", Example: "  warden doctor", Args: arguments(0, 0),
		RunE: a.withHome(func(*cobra.Command, []string) error {
			d := doctor{home: a.home}
			policy, err := a.home.Policy()
			d.examine("store", func() string { return d.store(policy, err) })
			d.examine("permissions", d.permissions)
			if err == nil {
				d.examine("settings", func() string { return d.settings(policy) })
				d.examine("presets", func() string { return d.presets(policy) })
				d.examine("secrets", func() string { return d.secrets(policy) })
				d.examine("approval", func() string { return d.channels(policy) })
			}
			d.examine("log", func() string { return d.log(err == nil) })
			d.examine("clients", d.clients)
			err = printList(d.findings, asJSON, "", []string{"LEVEL", "AREA", "FINDING"}, func(f finding) []string {
				return []string{string(f.Level), f.Area, f.Finding}
			})
			if err == nil && slices.ContainsFunc(d.findings, func(f finding) bool { return f.Level == fault }) {
				return errShown
			}
			return err
		}),
	}
	jsonFlag(command, &asJSON)
	return command
}

func (d *doctor) store(policy *home.Policy, err error) string {
	if err != nil {
		d.add(fault, "%v", listing.WithNextStep(err))
		return ""
	}
	if policy.Locked() {
		d.add(warning, "Warden is locked; `warden unlock` lifts it")
	}
	if keyFile, _ := d.home.KeyFile(); keyFile == "" && !keychain.SurvivesStrippedEnvironment() {
		d.add(warning, "the session bus is not at its standard place, so a client that strips the environment cannot reach the keychain; "+
			"pass DBUS_SESSION_BUS_ADDRESS in the client's entry")
	}
	return "secrets are kept in " + policy.Store()
}

func (d *doctor) permissions() string {
	if runtime.GOOS == "windows" {
		return "left to the profile's access list"
	}
	check := func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && info.Mode().Type() != fs.ModeSocket && info.Mode().Perm()&0o077 != 0 {
			d.add(fault, "%s has mode %o, and is not private; run `chmod go-rwx %[1]s`", path, info.Mode().Perm())
		}
		return nil
	}
	_ = filepath.WalkDir(d.home.Dir, check)
	if keyFile, _ := d.home.KeyFile(); keyFile != "" {
		_ = filepath.WalkDir(keyFile, check)
	}
	return d.home.Dir + " is private"
}

func (d *doctor) settings(policy *home.Policy) string {
	if err := policy.CheckSettings(); err != nil {
		d.add(fault, "%v", listing.WithNextStep(err))
	}
	if refusal := (broker.Scope{Server: true}).CheckDefault(policy); refusal != nil {
		d.add(fault, "no server can start: the default %s; change either with `warden config set`", refusal.Reason)
	}
	return "confirmed"
}

func (d *doctor) presets(policy *home.Policy) string {
	names, err := d.home.PresetNames()
	if err != nil {
		d.add(fault, "%v", err)
	} else if len(names) == 0 {
		d.add(warning, "there are none; see `warden preset templates`")
	}
	for _, p := range listing.Presets(policy, names...) {
		switch name := p.Name; {
		case p.State == listing.Faulty:
			d.add(fault, "%s; mend %s, and run `warden confirm`", p.Fault, d.home.PresetPath(name))
		case p.Fault != "":
			d.add(fault, "%s: %s", name, p.Fault)
		case p.State == listing.Expired:
			d.add(warning, "%s has expired; renew it with `warden preset grant %[1]s --for 1h`", name)
		case p.Warning != "":
			d.add(warning, "%s %s; edit %s, and run `warden confirm`", name, p.Warning, d.home.PresetPath(name))
		}
	}
	return fmt.Sprintf("%d usable", len(names))
}

func (d *doctor) secrets(policy *home.Policy) string {
	secrets, check := policy.Secrets(""), policy.StoredCheck()
	for _, secret := range secrets {
		if err := check(secret.SecretID); err != nil {
			d.add(fault, "%s cannot be read (%v); enter it again with `warden secret rotate %s`", secret.SecretID, err, secret.Args())
		}
	}
	return fmt.Sprintf("%d stored", len(secrets))
}

func (d *doctor) channels(policy *home.Policy) string {
	if err := approval.CheckSocketDir(approval.SocketDir(d.home.Dir)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.add(fault, "%v; remove it", err)
	}
	channels := "the inbox"
	if desktop := approval.NewDesktop(keychain.FindSessionBus).Describe(context.Background()); desktop != "" {
		channels += ", " + desktop
	}
	if command := policy.Settings().Approval.Command; len(command) > 0 {
		if _, err := exec.LookPath(command[0]); err != nil {
			d.add(fault, "approval.command cannot run (%v); set it again with `warden config set`", err)
		}
		channels += ", approval.command"
	}
	if channels == "the inbox" {
		d.add(warning, "there is no notification daemon; keep `warden approve` open, or set approval.command")
	}
	return channels
}

func (d *doctor) log(storeWorks bool) string {
	if err := d.home.Log.CheckWritable(); err != nil {
		d.add(fault, "%v; no call goes out until you mend that", err)
		return ""
	}
	if !storeWorks {
		return "writable; not verified, for want of the store"
	}
	tip, anchor, err := d.home.VerifyLog(nil)
	if err != nil {
		d.add(fault, "%v; keep a copy, find out what changed it, and start afresh with `warden audit prune --all`", err)
	}
	return fmt.Sprintf("%d records, chain whole", tip.Seq-anchor.Start.Seq)
}

func (d *doctor) clients() string {
	all, err := clients.All()
	if err != nil {
		d.add(warning, "%v", err)
	}
	for _, client := range all {
		if !client.Found() {
			continue
		}
		switch entry, err := client.Entry(); {
		case err != nil:
			d.add(warning, "%v; mend it, and run `warden install %s`", err, client.Name)
		case entry == nil:
			d.add(warning, "%s does not have Warden; run `warden install %[1]s`", client.Name)
		case entry.IsRemote():
			d.add(fine, "%s reaches Warden over HTTP", client.Name)
		case !canRun(entry.Command):
			d.add(fault, "%s starts %s, which is not there; run `warden install %[1]s`", client.Name, entry.Command)
		case slices.Contains(entry.Args, "--home") && !slices.ContainsFunc(entry.Args, func(arg string) bool { return sameFile(arg, d.home.Dir) }):
			d.add(warning, "%s uses another home; for this one, run `warden install %[1]s`", client.Name)
		default:
			d.add(fine, "%s starts Warden", client.Name)
		}
	}
	return "none found; `warden install CLIENT --print` shows the entry"
}

func canRun(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
