package listing_test

import (
	"testing"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/cmd/warden/internal/listing"
)

func TestARowShowsWhyItWasRefused(t *testing.T) {
	row := listing.Rows(audit.Row{
		Intent:  audit.Intent{Verb: "GET", Object: "/a"},
		Outcome: audit.Outcome{Reason: "no rule allows it"},
	})[0]
	if got := row.What(); got != "GET /a (no rule allows it)" {
		t.Errorf("got %q", got)
	}
}
