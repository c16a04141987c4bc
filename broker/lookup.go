package broker

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// A lookup is a task that is answered from the policy or from memory.
type lookup struct {
	logged audit.Intent
	// find may add what it learns to the intent.
	find func(*home.Policy, *audit.Intent) Result
}

func (l *lookup) intent() audit.Intent { return l.logged }

func (l *lookup) check(policy *home.Policy) (plan, *preset.Refusal) {
	result := l.find(policy, &l.logged)
	return plan{answer: result}, result.Refusal
}

// callable returns those of the presets called names that are confirmed, in force and in the client's scope.
func (s Scope) callable(policy *home.Policy, names []string) []home.Confirmed {
	var callable []home.Confirmed
	for _, name := range names {
		if !s.HasPreset(name) {
			continue
		}
		p, err := policy.Preset(name)
		if err == nil && p.CheckInForce(time.Now()) == nil {
			callable = append(callable, p)
		}
	}
	return callable
}

// summarise describes p in the client's default environment, and how the others differ.
func (b *Broker) summarise(s Scope, p home.Confirmed) (kind.Summary, error) {
	placed, noDefault := s.InEnv(p, "")
	summary, err := placed.Summary()
	if err != nil {
		return summary, err
	}
	summary.Tools = b.ownTools(p)
	summary.Unavailable = whyUnavailable(placed, noDefault)
	if !varies(p) {
		return summary, nil
	}
	if noDefault == nil {
		summary.DefaultEnv = placed.Env
	}
	summary.Envs = map[string]jsontext.Value{}
	for _, env := range s.Envs(p.Policy) {
		in := p.In(env)
		if in.Approval.Denies() || p.Policy.CheckSecrets(in) != nil {
			continue
		}
		if summary.Envs[env], err = in.EnvSummary(); err != nil {
			return summary, err
		}
	}
	return summary, nil
}

// ownTools returns nil for a preset of the default kind, whose tool is always listed.
func (b *Broker) ownTools(p home.Confirmed) []string {
	if p.Kind == b.home.Kinds[0] {
		return nil
	}
	return p.ToolNames()
}

// whyUnavailable takes what InEnv returns for the default environment. It returns "" if nothing is known to be wrong.
func whyUnavailable(placed home.Confirmed, noDefault *preset.Refusal) string {
	if noDefault == nil && placed.Policy.CheckSecrets(placed.Preset) != nil {
		return "the user has yet to give it a secret"
	}
	return ""
}

// Offer says what a client's list of tools depends on.
type Offer struct {
	Envs []string
	// Tools are the default kind's, and those that a callable preset is called with. One may be there several times.
	Tools       []string
	SecretTools bool
}

// Offer returns the least that there is if the policy cannot be read. Each call then says why.
func (b *Broker) Offer(client Client) Offer {
	offer := Offer{Tools: b.home.Kinds[0].ToolNames()}
	policy, err := b.home.Policy()
	if err != nil {
		return offer
	}
	offer.Envs = client.Envs(policy)
	offer.SecretTools = client.SecretTools && policy.Settings().MCP.SecretTools
	for _, p := range client.callable(policy, policy.PresetsOfOtherKinds()) {
		offer.Tools = append(offer.Tools, p.ToolNames()...)
	}
	return offer
}
