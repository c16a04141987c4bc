package broker

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// ListPresets tells an agent what it can call, as a JSON array.
func (b *Broker) ListPresets(client Client) Result {
	intent := client.intent(ToolListPresets)
	policy, err := b.home.Unlocked()
	if err != nil {
		return b.refuse(intent, explain("", err))
	}
	names, err := b.home.PresetNames()
	if err != nil {
		return b.refuse(intent, explain("", err))
	}
	var usable []preset.Summary
	for _, name := range names {
		if !client.HasPreset(name) {
			continue
		}
		if p, err := policy.Preset(name); err == nil && p.Approval != preset.Deny && !p.Expired(time.Now()) {
			usable = append(usable, client.summarise(p))
		}
	}
	return b.answer(intent, jsonResult(usable))
}

// summarise describes p in the client's default environment, and how the others differ.
func (s Scope) summarise(p home.Confirmed) preset.Summary {
	placed, refusal := s.Place(p, "")
	summary := placed.Summary()
	if refusal == nil && p.Policy.CheckSecrets(placed.Preset) != nil {
		summary.Unavailable = "the user has yet to give it a secret"
	}
	if !varies(p) {
		return summary
	}
	if summary.Envs = map[string]preset.Override{}; refusal == nil {
		summary.DefaultEnv = placed.Env()
	}
	for _, env := range s.Envs(p.Policy) {
		if in := p.In(env); in.Approval != preset.Deny && p.Policy.CheckSecrets(in) == nil {
			summary.Envs[env] = preset.Override{BaseURL: in.BaseURL, Approval: in.Approval}
		}
	}
	return summary
}

func jsonResult(value any) Result {
	body, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return Result{Refusal: preset.InvalidRequest.Refuse("the answer cannot be encoded: %v", err)}
	}
	return Result{Body: body}
}

// Offer says what a client's list of tools depends on.
type Offer struct {
	Envs        []string
	SecretTools bool
}

// Offer returns the least that there is if the policy cannot be read; each call then says why.
func (b *Broker) Offer(client Client) Offer {
	policy, err := b.home.Policy()
	if err != nil {
		return Offer{}
	}
	return Offer{Envs: client.Envs(policy), SecretTools: client.SecretTools && policy.Settings().MCP.SecretTools}
}
