package upgrade

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// A Plan is an upgrade that has been worked out, and can be shown before it is made.
type Plan struct {
	// Replacement is for Home.UpgradePresets, unless there is an Obstacle.
	home.Replacement
	Template string
	// Before and After are the preset's meaning as TOML, without comments or the record.
	Before, After string
	// Kept are the keys that stay as the user chose them.
	Kept []string
	// Missed holds, as TOML, the new values that the template has for such keys.
	Missed []string
	// NewOrigins are where a secret with no binding yet may go afterwards, and could not before.
	NewOrigins []string
	// Notes are the kind's, on the upgraded preset.
	Notes []string
	// NeedsAuto is set if a call that asked or was refused may go with nobody asked afterwards.
	NeedsAuto bool
	// Obstacle is why the upgrade can only be shown, or nil.
	Obstacle error
}

// PlanIfDue works out the upgrade of what Compare finds, or returns nil if none is due. It changes nothing.
func (c *Comparer) PlanIfDue(name, template string) (*Plan, error) {
	own, err := c.Compare(name, template)
	if err != nil || !own.Due {
		return nil, err
	}
	plan, err := own.plan()
	if err != nil {
		return nil, fmt.Errorf("preset %s cannot follow %s: %w", name, own.Template, err)
	}
	return plan, nil
}

func (c *Copy) plan() (*Plan, error) {
	file, err := c.merge()
	if err != nil {
		return nil, err
	}
	// The user's own entries ran unasked before, so they call for no new consent.
	withoutOwnEntries, err := c.kinds.Parse(c.current.Name, file.Bytes())
	if err != nil {
		return nil, err
	}
	if err := appendEntries(file, c.ownEntries()); err != nil {
		return nil, err
	}
	upgraded, err := c.kinds.Parse(c.current.Name, file.Bytes())
	if err != nil {
		return nil, err
	}
	result, err := readParts(c.kinds.Keys(), c.Template, file.Bytes())
	if err != nil {
		return nil, err
	}
	opensLongerWindows := c.yesOpensWindow && upgraded.Window > c.current.Window
	plan := &Plan{
		Replacement: home.Replacement{Name: c.current.Name, Old: c.data, New: file.Bytes()},
		Template:    c.Template,
		Notes:       upgraded.Rules.About().Notes,
		NeedsAuto:   opensLongerWindows || withoutOwnEntries.SkipsAsking() && c.mayAdmitMore(result),
		NewOrigins:  added(c.current.Binding(), upgraded.Binding()),
		Obstacle:    cmp.Or(c.checkEdits(result), c.checkSecrets(upgraded), c.checkNeeds()),
	}
	plan.Kept, plan.Missed = c.describeKept(result)
	if plan.Before, err = Meaning(c.current); err != nil {
		return nil, err
	}
	plan.After, err = Meaning(upgraded)
	return plan, err
}

// choices returns the user's values, as the flags of `preset add` would give them.
func (c *Copy) choices() []preset.Setting {
	var given []preset.Setting
	for _, name := range c.kept {
		if p, has := c.ours[name]; has && p.entry == 0 {
			given = append(given, preset.Setting{Key: p.Key, Value: asGiven(p.Value)})
		}
	}
	return given
}

// asGiven returns a decoded list in the type that a flag has for it.
func asGiven(value any) any {
	items, isList := value.([]any)
	if !isList {
		return value
	}
	texts := make([]string, len(items))
	for i, item := range items {
		text, isText := item.(string)
		if !isText {
			return value
		}
		texts[i] = text
	}
	return texts
}

// merge returns the template with the user's choices and a new record, but without the user's own entries.
func (c *Copy) merge() (*tomlfile.File, error) {
	data, err := c.kinds.Compose(c.theirs.Template, c.choices())
	if err != nil {
		return nil, err
	}
	file, err := tomlfile.Open(c.Template, data)
	if err != nil {
		return nil, err
	}
	composed, err := readParts(c.kinds.Keys(), c.Template, data)
	if err != nil {
		return nil, err
	}
	var chosen []string
	for _, name := range c.kept {
		ours := c.ours[name]
		if ours.entry > 0 || composed[name].entry > 0 {
			continue
		}
		chosen = append(chosen, name)
		// Composing fits an address that was fitted before, and knows nothing of keys that the user removed.
		if composed[name].digest != ours.digest && !ours.isRule {
			if err := file.Set(cmp.Or(ours.Key, name), ours.Value); err != nil {
				return nil, err
			}
		}
	}
	if err := c.dropRemovedEntries(file); err != nil {
		return nil, err
	}
	return file, writeRecord(file, c.Template, newState(c.theirs.parts, chosen))
}

// ownEntries returns the entries that the user added, and that the template does not have too.
func (c *Copy) ownEntries() []part {
	var entries []part
	for _, name := range c.kept {
		if c.ours[name].entry > 0 && c.theirs.parts[name].entry == 0 {
			entries = append(entries, c.ours[name])
		}
	}
	return entries
}

// dropRemovedEntries takes the template's entries that the user had removed out of file.
func (c *Copy) dropRemovedEntries(file *tomlfile.File) error {
	var staying []part
	anyRemoved := false
	for name, p := range c.theirs.parts {
		switch {
		case p.entry == 0:
		case c.ours[name].entry == 0 && slices.Contains(c.kept, name):
			anyRemoved = true
		default:
			staying = append(staying, p)
		}
	}
	if !anyRemoved {
		return nil
	}
	for _, table := range entryTables {
		if err := file.RemoveTable(table); err != nil {
			return err
		}
	}
	return appendEntries(file, staying)
}

func appendEntries(file *tomlfile.File, entries []part) error {
	slices.SortFunc(entries, func(a, b part) int { return cmp.Or(cmp.Compare(a.Key, b.Key), a.entry-b.entry) })
	for _, entry := range entries {
		if err := file.Append(entry.Key, entry.Value); err != nil {
			return err
		}
	}
	return nil
}

// mayAdmitMore errs towards yes. Only a change of the description or of a number is known to admit nothing.
func (c *Copy) mayAdmitMore(result parts) bool {
	keys := c.kinds.Keys()
	return slices.ContainsFunc(namesIn(c.ours, result), func(name string) bool {
		isHarmless := name == "description" || findKey(keys, name).Type == preset.Number
		return !isHarmless && c.ours[name].digest != result[name].digest
	})
}

// checkEdits refuses to undo a hand edit of the rules.
func (c *Copy) checkEdits(result parts) error {
	undone := slices.DeleteFunc(slices.Clone(c.edited), func(name string) bool {
		return c.ours[name].digest == result[name].digest
	})
	if len(undone) == 0 {
		return nil
	}
	return &EditedError{Keys: undone}
}

// EditedError means that an upgrade would undo a hand edit of a preset's rules.
type EditedError struct{ Keys []string }

func (e *EditedError) Error() string {
	return "its rules were edited by hand (" + strings.Join(e.Keys, ", ") + ")"
}

// ErrMovesSecret means that an upgrade would use another secret, or send one somewhere new.
var ErrMovesSecret = errors.New("an upgrade never changes which secret goes where")

// checkSecrets keeps whoever can write a template from leading a secret elsewhere, even past a careless yes.
func (c *Copy) checkSecrets(upgraded *kind.Preset) error {
	if secrets := added(c.current.Secrets(), upgraded.Secrets()); len(secrets) > 0 {
		return fmt.Errorf("it would use the secret %s, and %w", strings.Join(secrets, ", "), ErrMovesSecret)
	}
	envs := slices.AppendSeq([]string{""}, maps.Keys(upgraded.Overrides))
	for _, env := range slices.AppendSeq(envs, maps.Keys(c.current.Overrides)) {
		if targets := added(reach(c.current.In(env)), reach(upgraded.In(env))); len(targets) > 0 {
			return fmt.Errorf("it would send calls to %s, and %w", strings.Join(targets, ", "), ErrMovesSecret)
		}
	}
	return nil
}

// checkNeeds keeps a placeholder of the template's out of the preset.
func (c *Copy) checkNeeds() error { return c.kinds.CheckNeeds(c.theirs.Template, c.choices()) }

func reach(p *kind.Preset) []string {
	var names []string
	for _, target := range p.Rules.Targets() {
		if !target.Related {
			names = append(names, target.Name)
		}
	}
	return names
}

// added returns what after has and before lacks.
func added(before, after []string) []string {
	return slices.DeleteFunc(slices.Clone(after), func(item string) bool { return slices.Contains(before, item) })
}

// describeKept names what the user chose, and the new values of the template's that result lacks for that reason.
func (c *Copy) describeKept(result parts) (kept, missed []string) {
	for _, name := range c.kept {
		ours := c.ours[name]
		theirs := c.theirs.parts[name]
		if ours.entry > 0 {
			kept = append(kept, "[["+ours.Key+"]] entries")
		} else if ours.Value != nil {
			kept = append(kept, ours.Key)
		}
		isNew := theirs.Value != nil && theirs.digest != c.base.of(name).digest
		if isNew && theirs.digest != ours.digest && result[name].digest == ours.digest {
			text, _ := tomlfile.Encode(map[string]any{theirs.Key: theirs.Value}) // It was decoded from TOML.
			missed = append(missed, text)
		}
	}
	return slices.Compact(kept), missed
}

// Meaning returns p as TOML, without its record.
func Meaning(p *kind.Preset) (string, error) {
	shared := *p.Preset
	shared.Template = ""
	shared.TemplateState = ""
	bare := kind.Preset{Preset: &shared, Kind: p.Kind, Rules: p.Rules}
	return bare.TOML()
}
