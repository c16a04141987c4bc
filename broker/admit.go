package broker

import (
	"errors"
	"strings"
	"time"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// Admitted is what the check makes of a call. After a refusal it holds as much as the check had found.
type Admitted struct {
	// Confirmed is the preset, in the call's environment.
	home.Confirmed
	// Grant is nil unless the preset admits the request.
	Grant kind.Grant
	// Action is the grant's. Its Approval is Auto for a read that a person has always allowed.
	Action kind.Action
}

// OffersWindow reports whether an approval of the call can open a window, and whether one can cover it.
func (a Admitted) OffersWindow() bool { return a.Window > 0 && a.Action.Scope != "" }

// Check runs the pipeline's first steps, the lock and the check, for a door that must choose among presets. It logs
// nothing, and gives no right to send: only Do does.
func (b *Broker) Check(client Client, call Call) (Admitted, *preset.Refusal) {
	s := &step{call: &presetCall{broker: b, client: client, Call: call}, request: call.Request}
	_, refusal := b.check(s)
	return s.admitted, refusal
}

// Preview runs the check for a person who is trying a preset out. It looks past the lock, and past a file that has yet
// to be confirmed.
func Preview(policy *home.Policy, client Client, call Call) (Admitted, *preset.Refusal) {
	evenIfUnconfirmed := func(name string) (home.Confirmed, error) {
		p, err := policy.Preset(name)
		if errors.Is(err, home.ErrUnconfirmed) {
			return p, nil
		}
		return p, err
	}
	p, refusal := client.find(evenIfUnconfirmed, call.Preset, call.Env)
	if refusal != nil {
		return Admitted{Confirmed: p}, refusal
	}
	return admit(p, call.Tool, call.Request)
}

// Usable returns a preset as it is for a call from client in its default environment, or why there can be no call.
func (b *Broker) Usable(client Client, name string) (home.Confirmed, *preset.Refusal) {
	policy, err := b.home.Unlocked()
	if err != nil {
		return home.Confirmed{}, explain(err)
	}
	return client.usable(policy, name, "")
}

// admit checks a request against a preset that is in its environment, and then looks whether its secrets may go there.
func admit(p home.Confirmed, tool string, request kind.Request) (Admitted, *preset.Refusal) {
	a := Admitted{Confirmed: p}
	// A program's own request has the kind's type in place of a tool's name.
	if p.Kind.Tool(tool) == nil && tool != p.Kind.Type {
		return a, wrongTool(p.Preset)
	}
	var refusal *preset.Refusal
	if a.Grant, a.Action, refusal = p.Check(request, time.Now()); refusal != nil {
		return a, refusal
	}
	if err := p.Policy.CheckSecrets(p.Preset); err != nil {
		return a, explain(err)
	}
	return a, nil
}

func wrongTool(p *kind.Preset) *preset.Refusal {
	tools := p.ToolNames()
	if len(tools) == 0 {
		return preset.InvalidRequest.Refuse("preset %s has no tool; it serves programs under `warden run`",
			preset.Loggable(p.Name))
	}
	return preset.InvalidRequest.Refuse("preset %s is called with %s",
		preset.Loggable(p.Name), preset.Loggable(strings.Join(tools, " or ")))
}

func presetChanged(name string) *preset.Refusal {
	return PresetChanged.Refuse("preset %s, its secret or the lock changed while the call was under way",
		preset.Loggable(name))
}
