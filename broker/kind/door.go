package kind

import (
	"context"

	"github.com/warden/warden/preset"
)

// Door is how a kind that speaks its own protocol to a program puts that program's requests through the pipeline.
// The log has the kind's type in place of a tool's name.
type Door interface {
	// Preset returns a preset as it now is for the program, or why it cannot be used.
	Preset(name string) (*Preset, *preset.Refusal)
	// Check says what would come of a request, for a choice among presets. It logs nothing, and gives no right to send.
	Check(presetName string, request Request) (Action, *preset.Refusal)
	// Do runs a request. Its grant must answer the program itself, through Session.Stream or Session.Scrubber.
	// A refusal has been scrubbed.
	Do(ctx context.Context, presetName string, request Request) *preset.Refusal
	// Reject logs a request that the kind has turned away without a check.
	Reject(presetName string, request Request, refusal *preset.Refusal)
}
