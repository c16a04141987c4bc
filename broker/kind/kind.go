// Package kind is the contract between the broker's pipeline and a kind of credential, such as an HTTP API's token.
//
// A kind says what its presets allow, and carries out what they admit. The pipeline does all else: the lock,
// approval, the log, reading secrets and scrubbing. Package kindtest is the suite that every kind must pass.
package kind

import (
	"context"

	"github.com/warden/warden/preset"
)

// Kind is one value of a preset's "type".
type Kind struct {
	Type string
	// Keys are the kind's own keys in a preset's file. They drive the flags of `preset add`, and completion.
	Keys []preset.Key
	// Tools are what an agent calls the kind's presets with.
	Tools []Tool
	// DetailGroups are keys that every question has, empty or not. Only those of the default kind count.
	DetailGroups []*DetailGroup
	// Load decodes the kind's keys, and compiles them for p's environment. It does no I/O. To have a fault's line
	// shown, return it through preset.AtKey.
	Load func(p *preset.Preset, decode func(into any) error) (Rules, error)

	// Serve is optional. It lets the programs in a sandbox use the kind's presets in their own protocol. It is called
	// only if the run has such a preset, and for --explain too, so it must start nothing.
	Serve func(Run) (Service, error)
	// Furnish is optional. It adds the files that the kind's programs need in every sandbox, with a preset or without.
	// It changes nothing on disk, and its time is part of each run's start.
	Furnish func(Files)
	// KeyOrder is optional. A digest is taken over a preset's keys in this order, and then alphabetically. Changing
	// the order of keys that have been released would unconfirm users' presets.
	KeyOrder []string
	// FitTemplate is optional. It adjusts the settings that the user gave, before they are written into template.
	// It fails if one of them would have no effect there.
	FitTemplate func(template Rules, given []preset.Setting) ([]preset.Setting, error)
	// Allow is optional. It works out the entry that makes rules admit one more call, and decide no other differently.
	// It fails if a denial stands in the way. A kind that has it sets Fix on each refusal that it could mend.
	Allow func(rules Rules, wish Wish) (Allowance, error)
	// Setup is optional. It is how the kind helps a person to add a preset.
	Setup Setup
}

// Rules is one preset in one environment. It does no I/O, and is safe for concurrent use.
type Rules interface {
	// Spec returns the kind's keys, cleaned, as a struct with toml and json tags. It is what a person confirms.
	Spec() any
	// Summary returns a struct of what an agent is told by list_presets. It names no secret.
	Summary() any
	// Targets returns where the preset's secrets may go.
	Targets() []preset.Target
	About() About
	// Check admits a request or says why not. It is the only source of a Grant.
	Check(Request) (Grant, *preset.Refusal)
}

// About is what the rest of Warden needs to know of a preset.
type About struct {
	// Address is where the preset leads, for a person to read.
	Address string
	// Scope is the part of what lies at Address that the preset is narrowed to, if any.
	Scope string
	// Secrets are the names of all that a Session may read.
	Secrets []string
	// Login is the account's name, if there is one. A secret can be found by it.
	Login string
	// Variables are where programs look for the credential. `warden run` keeps it out of them.
	Variables []string
	// ServerVariables tell programs where the server is. The sandbox sets those that the user has not.
	ServerVariables map[string]string
	// ToolsOnly is set if the kind's Serve has nothing to give programs with this preset. Otherwise TLSHost, if set, is
	// the name under which Serve answers them in TLS.
	ToolsOnly bool
	TLSHost   string
	// UnusedTools are those of the kind's tools that can admit nothing with this preset. They are not listed for it.
	UnusedTools []string
	// OwnApprovals are those that parts of the preset have in place of the preset's.
	OwnApprovals []preset.Approval
	// Writes is set if the preset admits any request that is not a read.
	Writes bool
	// OnlyWrites is set if it admits no read.
	OnlyWrites bool
	// Warning is set if the preset is wider than its user may think. It follows the name, as in "allows every path".
	Warning string
	// Notes are lines for the person who adds or upgrades the preset, such as what its scope leaves out.
	Notes []string
}

// Request is what a client asked a kind for. Nothing in it has been checked.
type Request interface {
	// Describe says, as far as can be told, what was asked for. It is for the log, if the request is refused.
	Describe() Action
}

// Grant is an admitted request in its normal form. Its action and its run come from the same value, so what was
// checked is what is shown, logged and sent.
type Grant interface {
	Action() Action
	// Run carries the request out, and must return soon after ctx ends. The text of its error and of its outcome is
	// scrubbed for it. An error that is no *preset.Refusal is reported as upstream_failed.
	Run(ctx context.Context, session Session) (Outcome, error)
}
