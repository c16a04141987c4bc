package preset

import (
	"fmt"
	"strings"
)

// Approval says what an admitted call needs before it is sent.
type Approval string

// The approvals, from the most lenient. Any other value denies.
const (
	Auto   Approval = "auto"
	Prompt Approval = "prompt"
	Deny   Approval = "deny"
)

// ParseApproval reads an approval in any letter case.
func ParseApproval(text string) (Approval, error) {
	switch a := Approval(strings.ToLower(strings.TrimSpace(text))); a {
	case Auto, Prompt, Deny:
		return a, nil
	default:
		return "", fmt.Errorf("%q is not an approval; use auto, prompt or deny", text)
	}
}

// Denies reports whether no call may go under a, which is true of any value but Auto and Prompt.
func (a Approval) Denies() bool { return a != Auto && a != Prompt }

// Stricter returns the one of two approvals that lets less through.
func Stricter(a, b Approval) Approval {
	switch {
	case a.Denies() || b.Denies():
		return Deny
	case a == Prompt || b == Prompt:
		return Prompt
	default:
		return Auto
	}
}
