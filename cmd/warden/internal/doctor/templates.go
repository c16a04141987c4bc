package doctor

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/upgrade"
)

// checkTemplates names the presets whose templates have changed. It leaves a preset that is unusable to checkPresets.
func checkTemplates(h *home.Home, policy *home.Policy) *area {
	a := &area{name: "templates"}
	names, _ := h.PresetNames()
	comparer := upgrade.NewComparer(h.Kinds, policy)
	var due []string
	for _, name := range names {
		if _, err := policy.Preset(name); err != nil {
			continue
		}
		own, err := comparer.Compare(name, "")
		switch {
		case errors.Is(err, upgrade.ErrNoTemplate):
		case err != nil:
			a.add(Warning, "%v; mend that, or name another with `warden preset upgrade %s --template FILE`", err, name)
		case own.Due:
			due = append(due, name)
		}
	}
	switch len(due) {
	case 0:
	case 1:
		a.add(Warning, "%s has a newer template; see what it changes with `warden preset upgrade %[1]s`", due[0])
	default:
		a.add(Warning, "%s have newer templates; see what they change with `warden preset upgrade`", firstFew(due))
	}
	return a.otherwise("up to date")
}

func firstFew(names []string) string {
	const most = 30
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
