package doctor

import (
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/setup"
	"github.com/warden/warden/cmd/warden/internal/listing"
)

func checkSettings(policy *home.Policy) *area {
	a := &area{name: "settings"}
	if err := policy.CheckSettings(); err != nil {
		a.add(Fault, "%v", listing.WithNextStep(err))
	}
	server := broker.Scope{Server: true}
	if refusal := server.CheckDefault(policy); refusal != nil {
		a.add(Fault, "no server can start: the default %s; change either with `warden config set`", refusal.Reason)
	}
	return a.otherwise("confirmed")
}

func checkPresets(h *home.Home, policy *home.Policy) *area {
	a := &area{name: "presets"}
	names, err := h.PresetNames()
	if err != nil {
		a.add(Fault, "%v", err)
	} else if len(names) == 0 {
		a.add(Warning, "there are none; see `warden preset templates`")
	}
	for _, p := range listing.Presets(policy, names...) {
		path := h.PresetPath(p.Name)
		switch {
		case p.State == listing.Faulty:
			a.add(Fault, "%s; mend %s, and run `warden confirm`", p.Fault, path)
		case p.Fault != "":
			a.add(Fault, "%s: %s", p.Name, p.Fault)
		case p.State == listing.Expired:
			a.add(Warning, "%s has expired; renew it with `warden preset grant %[1]s --for 1h`", p.Name)
		case p.Warning != "":
			a.add(Warning, "%s %s; edit %s, and run `warden confirm`", p.Name, p.Warning, path)
		}
		if file, err := policy.Preset(p.Name); err == nil {
			if err := setup.Diagnose(file.Preset); err != nil {
				a.add(Warning, "%s: %v", p.Name, err)
			}
		}
	}
	return a.otherwise("%d usable", len(names))
}

func checkSecrets(policy *home.Policy) *area {
	a := &area{name: "secrets"}
	secrets := policy.Secrets("")
	checkStored := policy.StoredCheck()
	for _, secret := range secrets {
		if err := checkStored(secret.SecretID); err != nil {
			a.add(Fault, "%s cannot be read (%v); enter it again with `warden secret rotate %s`",
				secret.SecretID, err, secret.Args())
		}
	}
	return a.otherwise("%d stored", len(secrets))
}
