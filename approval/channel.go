package approval

import (
	"context"
	"errors"
)

// Answer is what a person said. The zero value is no answer.
type Answer string

// These are the answers. ApproveWindow is a plain approval if the question offers no window.
const (
	NoAnswer      Answer = ""
	Approve       Answer = "approve"
	ApproveWindow Answer = "window"
	Deny          Answer = "deny"
)

func (a Answer) isValid() bool { return a == Approve || a == ApproveWindow || a == Deny }

// A Channel is one way to ask a person.
type Channel interface {
	// Ask returns once the person has answered, ctx has ended, or no answer can come this way.
	// It clears whatever it showed. An answer that comes with an error must be ignored.
	Ask(ctx context.Context, q Question) (Answer, error)
	// String names the channel in the log.
	String() string
}

// errNoDesktop means that the desktop channel is not there. That is usual on a server, so nobody is warned.
var errNoDesktop = errors.New("there is no desktop to ask on")
