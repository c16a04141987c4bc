package ssh

import (
	"context"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/gitwire"
	"github.com/warden/warden/broker/kind/ssh/internal/server"
	"github.com/warden/warden/preset"
)

// A programCall is a command or a subsystem that a program under `warden run` has asked for.
type programCall struct {
	*server.Call
	*sharedByRun
	// presets lead to the account and server that it asked for, in order of preference. There is at least one.
	presets []*Rules
}

// serve hands the call to what speaks its protocol. That either calls Exit, or returns a refusal which it has logged.
// ssh then prints the refusal, and exits with 255.
func (c *programCall) serve(ctx context.Context) *preset.Refusal {
	switch {
	case c.Subsystem == "sftp":
		return c.serveFiles(ctx)
	case c.Subsystem != "":
		return c.reject(CommandNotAllowed.Refuse("there is no subsystem %s", kind.Mention(c.Subsystem)))
	case gitwire.IsCommand(c.Command):
		return c.serveGit(ctx)
	default:
		return c.serveCommand(ctx)
	}
}

// do puts request through the pipeline, with the preset that suits it best.
func (c *programCall) do(ctx context.Context, request kind.Request) *preset.Refusal {
	return c.door.Do(ctx, c.choose(request).name, request)
}

// choose prefers a preset that admits request unasked, and then one that admits it. The pipeline checks again, so a
// wrong choice cannot admit too much.
func (c *programCall) choose(request kind.Request) *Rules {
	if len(c.presets) == 1 {
		return c.presets[0]
	}
	var asking []*Rules
	for _, p := range c.presets {
		action, refusal := c.door.Check(p.name, request)
		switch {
		case refusal != nil:
		case action.Approval == preset.Auto:
			return p
		default:
			asking = append(asking, p)
		}
	}
	return append(asking, c.presets...)[0]
}

// reject logs the refusal of the whole call, and returns it.
func (c *programCall) reject(refusal *preset.Refusal) *preset.Refusal {
	c.door.Reject(c.presets[0].name, turnedAway(c.Describe()), refusal)
	return refusal
}
