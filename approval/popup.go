package approval

import "fmt"

// The reminder is a popup with no buttons and none of an agent's text. It sends the person to the inbox.
const (
	reminderTitle = "Warden: calls wait for your approval"
	reminderText  = "Run `warden approve` in a terminal to see and answer them."
)

// popupText is the title and body of a notification or dialog. The title holds
// no agent's text, and warns of cuts because a desktop may hide the last lines.
func (q *Question) popupText() (title, body string) {
	body, isCut := q.popupSummary()
	if isCut {
		return "Warden: approve this call? Shown in part; `warden approve` has the rest", body
	}
	return "Warden: approve this call?", body
}

func (q *Question) popupSummary() (text string, isCut bool) {
	const lineWidth = 160
	return q.summary(lineWidth, q.popupWindowLine(), q.bodyOnOneLine())
}

// popupWindowLine says what a popup's window button covers. It is empty, and
// there is no such button, if q offers no window or the words would have to be cut.
func (q *Question) popupWindowLine() string {
	const maxBytes = 400
	covers := escapeWithPadding(q.WindowCovers())
	if !q.OffersWindow() || len(covers) > maxBytes {
		return ""
	}
	return fmt.Sprintf("Window: %d s for %s", q.Window, covers)
}

type button struct {
	answer Answer
	label  string
}

func (q *Question) popupButtons() []button {
	if _, isCut := q.popupSummary(); isCut && q.NeedsWhole {
		return []button{{Deny, "Deny"}}
	}
	buttons := []button{{Approve, "Approve"}}
	if q.popupWindowLine() != "" {
		buttons = append(buttons, button{ApproveWindow, q.windowButtonLabel()})
	}
	return append(buttons, button{Deny, "Deny"})
}

func (q *Question) windowButtonLabel() string {
	// A desktop cuts a long label, and may not mark the cut.
	const maxScopeBytes = 32
	scope := escapeWithPadding(q.ShownScope())
	if len(scope) > maxScopeBytes {
		scope = "see Window"
	}
	return fmt.Sprintf("Allow for %d s (%s)", q.Window, scope)
}
