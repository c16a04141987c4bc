package listing_test

import (
	"testing"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/cmd/warden/internal/listing"
)

func TestARowShowsWhyItWasRefusedOrFailed(t *testing.T) {
	for _, outcome := range []audit.Outcome{{Reason: "the cause"}, {Error: "the cause"}} {
		row := listing.Rows(audit.Row{Intent: audit.Intent{Verb: "GET", Object: "/a"}, Outcome: outcome})[0]
		if got := row.What(); got != "GET /a (the cause)" {
			t.Errorf("got %q", got)
		}
	}
}
