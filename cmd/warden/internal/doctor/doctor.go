// Package doctor checks a home and what surrounds it, and says how to mend what is wrong. It sends no request.
package doctor

import (
	"fmt"
	"slices"

	"github.com/warden/warden/broker/home"
)

// Level is how much a finding matters.
type Level string

// The levels. A fault stops something from working, and a warning may be what the user wants.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Fault   Level = "fault"
)

// Finding is one line of the report. Unless its level is OK, its text says how to mend it.
type Finding struct {
	Level Level  `json:"level"`
	Area  string `json:"area"`
	Text  string `json:"finding"`
}

// Examine returns at least one finding for each area. If the policy cannot be read, that is a fault of the store, and
// the areas that need the policy are left out.
func Examine(h *home.Home) []Finding {
	policy, policyErr := h.Policy()
	storeWorks := policyErr == nil
	areas := []*area{checkStore(h, policy, policyErr), checkPermissions(h)}
	if storeWorks {
		areas = append(areas,
			checkSettings(policy), checkPresets(h, policy), checkTemplates(h, policy),
			checkSecrets(policy), checkApproval(h, policy))
	}
	areas = append(areas, checkLog(h, storeWorks), checkClients(h), checkSandbox())

	var findings []Finding
	for _, a := range areas {
		findings = append(findings, a.findings...)
	}
	return findings
}

// HasFault reports whether any finding is a fault.
func HasFault(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Level == Fault })
}

// An area collects the findings of one check.
type area struct {
	name     string
	findings []Finding
}

func (a *area) add(level Level, format string, args ...any) {
	a.findings = append(a.findings, Finding{Level: level, Area: a.name, Text: fmt.Sprintf(format, args...)})
}

// otherwise ends a check. It adds a summary of what is in order, if the check found nothing else to say.
func (a *area) otherwise(format string, args ...any) *area {
	if len(a.findings) == 0 {
		a.add(OK, format, args...)
	}
	return a
}
