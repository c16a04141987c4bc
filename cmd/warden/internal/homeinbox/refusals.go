package homeinbox

import (
	"slices"
	"strings"
	"time"

	"github.com/warden/warden/approval/inbox"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// These say which refusals are recent, and so bound the cost of finding them whatever the log's size.
const (
	maxAge      = 24 * time.Hour
	maxLines    = 20_000
	maxRows     = 500
	maxRefusals = 20
)

// foundRefusals are the refusals as they were when the log ended in the row numbered seq.
type foundRefusals struct {
	seq  uint64
	list []inbox.Refusal
}

// Refusals searches again only if the log has grown, as it also does at each change to a preset.
func (h inboxHome) Refusals() []inbox.Refusal {
	newest, _ := h.home.Log.Read(audit.Filter{Last: 1})
	if len(newest.Rows) == 0 {
		return nil
	}
	// A change is logged before it is made, so the policy is not settled until its row is finished.
	if row := newest.Rows[0]; row.Seq != h.found.seq {
		h.found.list = h.findRefusals()
		if !row.Unfinished {
			h.found.seq = row.Seq
		}
	}
	return h.found.list
}

// findRefusals leaves out what cannot be read, since questions can be answered all the same.
func (h inboxHome) findRefusals() []inbox.Refusal {
	filter := audit.Filter{Decision: audit.Refused, Since: time.Now().Add(-maxAge), Last: maxRows, Depth: maxLines}
	page, _ := h.home.Log.Read(filter)
	rows := slices.DeleteFunc(page.Rows, func(row audit.Row) bool { return !row.Fixable })
	if len(rows) == 0 {
		return nil
	}
	policy, err := h.home.Policy()
	if err != nil {
		return nil
	}
	var refusals []inbox.Refusal
	seen := map[[3]string]bool{}
	for _, row := range slices.Backward(rows) {
		call := [3]string{row.Preset, row.Verb, row.Object}
		if seen[call] {
			continue
		}
		seen[call] = true
		refusal, isOpen := h.refusalOf(policy, row)
		// One call can be spelt in several ways.
		isSame := func(other inbox.Refusal) bool { return other.Preset == refusal.Preset && other.Call == refusal.Call }
		if isOpen && !slices.ContainsFunc(refusals, isSame) {
			refusals = append(refusals, refusal)
		}
		if len(refusals) == maxRefusals {
			break
		}
	}
	return refusals
}

// refusalOf reports false unless the call would still be refused for want of a rule. The log only suggests a call:
// what is shown and added is worked out from the preset as it is now.
func (h inboxHome) refusalOf(policy *home.Policy, row audit.Row) (inbox.Refusal, bool) {
	wish := kind.Wish{Verb: row.Verb, Object: row.Object, Approval: preset.Prompt}
	allowance, err := policy.PlanAllowance(row.Preset, wish)
	if err != nil || allowance.Admitted != nil {
		return inbox.Refusal{}, false
	}
	text, err := allowance.Text()
	if err != nil {
		return inbox.Refusal{}, false
	}
	return inbox.Refusal{
		Time:   row.Time,
		Client: row.Client,
		Preset: row.Preset,
		Call:   allowance.Verb + " " + allowance.Object,
		Adds:   strings.Split(strings.TrimSuffix(text, "\n"), "\n"),
		Covers: allowance.Covers,
		Allow: func() error {
			_, err := h.home.Allow(allowance)
			return err
		},
	}, true
}
