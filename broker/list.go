package broker

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/preset"
)

// ListPresets tells an agent what it can call, as a JSON array.
func (b *Broker) ListPresets(client Client) Result {
	intent := client.intent(ToolListPresets)
	body, err := b.usablePresets()
	if err != nil {
		return b.refuse(intent, explain("", err))
	}
	return b.answer(intent, Result{Body: body})
}

func (b *Broker) usablePresets() ([]byte, error) {
	policy, err := b.home.Unlocked()
	if err != nil {
		return nil, err
	}
	names, err := b.home.PresetNames()
	if err != nil {
		return nil, err
	}
	var usable []preset.Summary
	for _, name := range names {
		if p, err := policy.Preset(name); err == nil && p.Approval != preset.Deny && !p.Expired(time.Now()) {
			summary := p.Summary()
			if policy.CheckSecrets(p.Preset) != nil {
				summary.Unavailable = "the user has yet to give it a secret"
			}
			usable = append(usable, summary)
		}
	}
	return json.Marshal(usable, json.Deterministic(true))
}
