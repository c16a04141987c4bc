package preset

import (
	"fmt"
	"slices"
	"strings"
)

// Approval says what an admitted call needs before it is sent.
type Approval string

// The approvals, from the most lenient. Any other value denies.
const (
	Auto Approval = "auto"
	// AutoReads is Auto for a read, and Prompt for a write.
	AutoReads Approval = "auto-reads"
	Prompt    Approval = "prompt"
	Deny      Approval = "deny"
)

// Approvals lists them all, from the most lenient.
var Approvals = []Approval{Auto, AutoReads, Prompt, Deny}

// ParseApproval reads an approval in any letter case.
func ParseApproval(text string) (Approval, error) {
	a := Approval(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(Approvals, a) {
		return "", fmt.Errorf("%q is not an approval; use auto, auto-reads, prompt or deny", text)
	}
	return a, nil
}

// Denies reports whether no call may go under a, which is also true of a value that is no approval.
func (a Approval) Denies() bool { return a != Auto && a != AutoReads && a != Prompt }

// SkipsAsking reports whether some calls go under a with nobody asked.
func (a Approval) SkipsAsking() bool { return a == Auto || a == AutoReads }

// For returns what a means for one call, which is never AutoReads.
func (a Approval) For(isRead bool) Approval {
	switch {
	case a != AutoReads:
		return a
	case isRead:
		return Auto
	default:
		return Prompt
	}
}

// Stricter returns the one of two approvals that lets less through.
func Stricter(a, b Approval) Approval {
	if a.Denies() || b.Denies() {
		return Deny
	}
	return Approvals[max(slices.Index(Approvals, a), slices.Index(Approvals, b))]
}
