package listing

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warden/warden/broker/upgrade"
	"github.com/warden/warden/preset"
)

var (
	longList   = preset.LazyRegexp(`(?m)^\S+ = \[".{80,}"\]$`)
	quotedItem = preset.LazyRegexp(`("(?:[^"\\]|\\.)*")(?:, )?`)
)

// spreadLists gives each item of a long list a line of its own, so that a difference shows only those that changed.
func spreadLists(toml string) string {
	return longList().ReplaceAllStringFunc(toml, func(line string) string {
		key, items, _ := strings.Cut(strings.TrimSuffix(line, "]"), "[")
		return key + "[\n" + quotedItem().ReplaceAllString(items, "  $1,\n") + "]"
	})
}

// Upgrade says what an upgrade changes, and what it keeps.
func Upgrade(plan *upgrade.Plan) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s, from template %s\n", plan.Name, plan.Template)
	if plan.Before == plan.After {
		text.WriteString("Only its record of the template changes.\n")
	}
	text.WriteString(hunks(spreadLists(plan.Before), spreadLists(plan.After)))
	if len(plan.Kept) > 0 {
		fmt.Fprintf(&text, "It keeps your %s.\n", strings.Join(plan.Kept, ", "))
	}
	for _, setting := range plan.Missed {
		text.WriteString("Your value stays, although the template now has " + spreadLists(setting))
	}
	if len(plan.NewOrigins) > 0 {
		const format = "A secret that has no binding yet would also be bound to %s. No stored binding changes.\n"
		fmt.Fprintf(&text, format, strings.Join(plan.NewOrigins, ", "))
	}
	for _, note := range plan.Notes {
		text.WriteString(note + "\n")
	}
	return text.String()
}

// Obstacle says why an upgrade is only shown, and what the person can do instead.
func Obstacle(plan *upgrade.Plan) error {
	if _, isEdited := errors.AsType[*upgrade.EditedError](plan.Obstacle); isEdited {
		const format = "preset %s is not upgraded: %w; take what you want with `warden preset edit %[1]s`, " +
			"and set template = %[3]q there to hear no more of it"
		return fmt.Errorf(format, plan.Name, plan.Obstacle, upgrade.Detached)
	}
	return fmt.Errorf("preset %s is not upgraded: %w; if you want that, remove the preset and add it again",
		plan.Name, plan.Obstacle)
}

// NewPreset lays out a preset's TOML for a person who is about to add it.
func NewPreset(toml string) string { return spreadLists(toml) }
