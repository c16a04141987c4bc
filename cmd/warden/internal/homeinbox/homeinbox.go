// Package homeinbox runs the inbox on a home. Package inbox may not import the home or the log, so they meet here.
package homeinbox

import (
	"context"
	"errors"
	"strings"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/approval/inbox"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/listing"
)

// Run shows the inbox on the terminal, until the person leaves it or ctx ends.
func Run(ctx context.Context, h *home.Home) error {
	return inbox.Run(ctx, approval.SocketDir(h.Dir), inboxHome{home: h, found: &foundRefusals{}})
}

// inboxHome gives the inbox what it needs of a home.
type inboxHome struct {
	home *home.Home
	// found is used by Refusals alone, which the inbox calls from one loop.
	found *foundRefusals
}

func (h inboxHome) Lock() error { return h.home.Lock("") }

func (h inboxHome) AllowAlways(q approval.Question) error { return h.home.AllowAlways(q) }

func (h inboxHome) Locked() bool {
	_, err := h.home.Unlocked()
	return errors.Is(err, home.ErrLocked)
}

func (h inboxHome) Recent(count int) []inbox.Call {
	// Questions can be answered even if the log cannot be read.
	page, _ := h.home.Log.Read(audit.Filter{Last: count})
	var calls []inbox.Call
	for _, row := range listing.Rows(page.Rows...) {
		calls = append(calls, inbox.Call{
			Time:     row.Time,
			Decision: string(row.Decision),
			Result:   row.Result(),
			What:     describe(row),
			Failed:   row.Failed(),
		})
	}
	return calls
}

// describe puts a row of the log on one short line. A call's verb says enough without its tool's name.
func describe(row listing.Row) string {
	text := row.Where() + " " + row.What()
	isCall := row.Verb != "" && row.Decision != ""
	if !isCall {
		text = row.Action + " " + text
	}
	return strings.Join(strings.Fields(text), " ")
}
