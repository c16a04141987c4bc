package broker

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// ToolListPresets is the name of the tool, and so also its action in the log.
const ToolListPresets = "list_presets"

// maxListBytes is the size past which a list says less about each preset. It never leaves one out.
const maxListBytes = 10_000

// An outline is what a long list says of a preset.
type outline struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Address     string          `json:"address,omitempty"`
	Scope       string          `json:"scope,omitempty"`
	Access      string          `json:"access,omitempty"`
	Approval    preset.Approval `json:"approval,omitempty"`
	Tools       []string        `json:"tools,omitempty"`
	Unavailable string          `json:"unavailable,omitempty"`
	// Note is on the first preset only, so that the result stays a plain array.
	Note string `json:"note,omitempty"`
}

const howToGetMore = "This list is short, since there are many presets. " +
	"Call list_presets with a name to see what that one allows."

// ListPresets tells an agent what it can call, as a JSON array. With a name, that has the one preset, whole.
func (b *Broker) ListPresets(ctx context.Context, client Client, name string) Result {
	find := func(policy *home.Policy, intent *audit.Intent) Result {
		if name != "" {
			return b.listOne(policy, client, name, intent)
		}
		names, err := b.home.PresetNames()
		if err != nil {
			return Result{Refusal: explain(err)}
		}
		return b.listAll(client.Scope, client.callable(policy, names))
	}
	return b.run(ctx, client, &lookup{client.intent(ToolListPresets), find})
}

func (b *Broker) listOne(policy *home.Policy, client Client, name string, intent *audit.Intent) Result {
	if preset.CheckName(name) == nil {
		intent.Preset = name
	}
	if found := client.callable(policy, []string{name}); len(found) > 0 {
		return b.listAll(client.Scope, found)
	}
	// The agent is told what a call of that preset would tell it.
	p, refusal := client.usable(policy, name, "")
	if p.Preset != nil {
		refusal = p.CheckInForce(time.Now())
	}
	if refusal == nil {
		refusal = presetChanged(name)
	}
	return Result{Refusal: refusal}
}

// listAll says as much about each preset as fits: all, an outline, less of that, or its name alone.
func (b *Broker) listAll(s Scope, presets []home.Confirmed) Result {
	var whole []jsontext.Value
	size := 0
	for _, p := range presets {
		summary, err := b.summarise(s, p)
		if err != nil {
			return Result{Refusal: cannotEncode(err)}
		}
		encoded, err := json.Marshal(summary, json.Deterministic(true))
		if err != nil {
			return Result{Refusal: cannotEncode(err)}
		}
		whole = append(whole, encoded)
		size += len(encoded) + len(",")
		if size > maxListBytes && len(presets) > 1 {
			return b.listOutlines(s, presets)
		}
	}
	return jsonResult(whole)
}

func (b *Broker) listOutlines(s Scope, presets []home.Confirmed) Result {
	var outlines []outline
	for _, p := range presets {
		outlines = append(outlines, b.outlineOf(s, p))
	}
	outlines[0].Note = howToGetMore
	result := jsonResult(outlines)
	for _, shorten := range []func(outline) outline{
		func(o outline) outline { return outline{Name: o.Name, Description: o.Description, Note: o.Note} },
		func(o outline) outline { return outline{Name: o.Name, Note: o.Note} },
	} {
		if len(result.Body) <= maxListBytes {
			break
		}
		for i := range outlines {
			outlines[i] = shorten(outlines[i])
		}
		result = jsonResult(outlines)
	}
	return result
}

func (b *Broker) outlineOf(s Scope, p home.Confirmed) outline {
	placed, noDefault := s.InEnv(p, "")
	about := placed.Rules.About()
	o := outline{
		Name: p.Name, Description: p.Description, Address: about.Address, Access: "read", Approval: placed.Approval,
		Scope: about.Scope, Tools: b.ownTools(p), Unavailable: whyUnavailable(placed, noDefault),
	}
	if about.Writes {
		o.Access = "read and write"
	}
	return o
}
