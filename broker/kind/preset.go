package kind

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// Preset is a whole preset in one environment: the shared keys, and its kind's rules. Treat it as read-only.
type Preset struct {
	*preset.Preset
	Kind  *Kind
	Rules Rules

	// rulesSummary is the JSON of Rules.Summary. It is encoded once, since agents list their presets often.
	rulesSummary func() (jsontext.Value, error)
	// byEnv holds the preset as it is in each environment that has a table.
	byEnv map[string]*Preset
}

// load has the kind decode its own keys, for the environment of shared.
func (k *Kind) load(shared *preset.Preset, decode func(into any) error) (*Preset, error) {
	rules, err := k.Load(shared, decode)
	if err != nil {
		return nil, err
	}
	summary := sync.OnceValues(func() (jsontext.Value, error) {
		return json.Marshal(rules.Summary(), json.Deterministic(true))
	})
	return &Preset{Preset: shared, Kind: k, Rules: rules, rulesSummary: summary, byEnv: map[string]*Preset{}}, nil
}

// In returns the preset as it is in env. p must be as Parse returned it.
func (p *Preset) In(env string) *Preset {
	if env == "" {
		return p
	}
	loaded := cmp.Or(p.byEnv[env], p)
	in := &Preset{Preset: p.Preset.In(env), Kind: p.Kind, Rules: loaded.Rules, rulesSummary: loaded.rulesSummary}
	// A preset that is turned off is off everywhere.
	if p.Approval.Denies() {
		in.Approval = preset.Deny
	}
	return in
}

// Check admits a request or says why not, by the shared keys and the kind's rules. The action that it returns is the
// grant's, but its approval is never AutoReads, and is Auto for a read that a person has always allowed.
func (p *Preset) Check(request Request, now time.Time) (Grant, Action, *preset.Refusal) {
	if refusal := p.CheckInForce(now); refusal != nil {
		return nil, Action{}, refusal
	}
	grant, refusal := p.Rules.Check(request)
	if refusal != nil {
		return nil, Action{}, refusal
	}
	action := grant.Action()
	action.Approval = action.Approval.For(action.Read)
	if action.Approval.Denies() {
		return nil, Action{}, preset.ApprovalDenied.Refuse("%s of preset %s denies this",
			preset.Loggable(action.Rule), preset.Loggable(p.Name))
	}
	if action.Read && p.AlwaysAllows(action.Verb, action.Object, action.AlwaysDigests) {
		action.Approval = preset.Auto
	}
	return grant, action, nil
}

// Secrets returns the names of the secrets that the preset uses.
func (p *Preset) Secrets() []string { return p.Rules.About().Secrets }

// ToolNames lists the tools that the preset is called with.
func (p *Preset) ToolNames() []string {
	unused := p.Rules.About().UnusedTools
	return slices.DeleteFunc(p.Kind.ToolNames(), func(name string) bool { return slices.Contains(unused, name) })
}

// Binding returns the targets that a secret is bound to when this preset is its first.
func (p *Preset) Binding() []string {
	var names []string
	for _, target := range p.Rules.Targets() {
		names = append(names, target.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Digest identifies what the preset means. Comments, spacing, line ends and the order of keys do not count.
func (p *Preset) Digest() (string, error) {
	var tables struct {
		Overrides map[string]jsontext.Value `json:"env,omitempty"`
	}
	var err error
	if tables.Overrides, err = p.overridesAsJSON(); err != nil {
		return "", err
	}
	whole, err := p.Kind.merge(&p.Spec, p.Rules.Spec(), &tables)
	sum := sha256.Sum256(whole)
	return hex.EncodeToString(sum[:]), err
}

func (p *Preset) overridesAsJSON() (map[string]jsontext.Value, error) {
	tables := map[string]jsontext.Value{}
	for env, override := range p.Overrides {
		table, err := p.Kind.merge(override)
		if err != nil {
			return nil, err
		}
		tables[env] = table
	}
	return tables, nil
}

// merge returns one JSON object with the members of all of parts, in the kind's order of keys.
func (k *Kind) merge(parts ...any) (jsontext.Value, error) {
	members := map[string]jsontext.Value{}
	for _, part := range parts {
		object, err := json.Marshal(part, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(object, &members); err != nil {
			return nil, err
		}
	}
	var encoded [][]byte
	for _, name := range slices.SortedFunc(maps.Keys(members), k.compareKeys) {
		quoted, err := jsontext.AppendQuote(nil, name)
		if err != nil {
			return nil, err
		}
		encoded = append(encoded, slices.Concat(quoted, []byte(":"), members[name]))
	}
	return slices.Concat([]byte("{"), bytes.Join(encoded, []byte(",")), []byte("}")), nil
}

func (k *Kind) compareKeys(a, b string) int {
	place := func(name string) int {
		if i := slices.Index(k.KeyOrder, name); i >= 0 {
			return i
		}
		return len(k.KeyOrder)
	}
	return cmp.Or(cmp.Compare(place(a), place(b)), strings.Compare(a, b))
}

// TOML returns what the preset means as a file, with its defaults filled in and no comments.
func (p *Preset) TOML() (string, error) {
	// TOML needs every plain key before the first table, so the shared tables come last.
	plain := p.Spec
	plain.Overrides = nil
	plain.Always = nil
	tables := struct {
		Overrides map[string]preset.Override `toml:"env,omitempty"`
		Always    []preset.Always            `toml:"always,omitempty"`
	}{p.Overrides, p.Always}

	var text strings.Builder
	for _, part := range []any{plain, p.Rules.Spec(), tables} {
		encoded, err := tomlfile.Encode(part)
		if err != nil {
			return "", err
		}
		if strings.HasPrefix(encoded, "[") {
			text.WriteString("\n")
		}
		text.WriteString(encoded)
	}
	return text.String(), nil
}
