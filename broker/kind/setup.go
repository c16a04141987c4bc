package kind

import (
	"context"
	"crypto/tls"
	"io"
	"net"

	"github.com/warden/warden/preset"
)

// Setup is what a kind does while a person adds a preset or enters a secret. Each part is optional. None of it is ever
// run for an agent.
type Setup struct {
	// Options are flags of `preset add` and `preset trust` that set no key. They hold text, for Draft.Option.
	Options []preset.Key
	// Fits reports whether a draft that names no type is for this kind. It is asked only if the person gave one of the
	// kind's keys that is both a secret's name and an address.
	Fits func(draft Draft) (bool, error)
	// Complete runs at `preset add`, once the flags are in the template and before that is parsed. It may look things
	// up, ask the person and set keys, which an upgrade then keeps. If it fails, nothing is written.
	Complete func(ctx context.Context, draft Draft) error
	// Trust runs at `preset trust`, on a confirmed preset. It finds out how the server now identifies itself, and sets
	// the keys that accept a change if the person does.
	Trust func(ctx context.Context, draft Draft) error
	// Diagnose runs at `warden doctor`, and says what a preset lacks on this machine. It reaches no server.
	Diagnose func(ctx context.Context, rules Rules, openAgent AgentOpener) error

	// Recognises reports whether a value that no preset uses yet is meant for this kind. That decides only how a bare
	// host beside it is read.
	Recognises func(value string) bool
	// Prepare judges a value for one of this kind's presets, and returns it as it is to be stored. It may change the
	// value only after a question by AskHidden. Its error must quote nothing of the value.
	Prepare func(value string, person Person) (string, error)
	// ParseTarget returns the names of the targets that a person means by a host. The text may start with the kind's
	// type and "://".
	ParseTarget func(text string) ([]string, error)
}

// AgentOpener connects to the user's ssh-agent as Session.Agent does. The connection is closed when ctx ends.
type AgentOpener func(ctx context.Context, socket string) (io.ReadWriteCloser, error)

// Person is whoever runs a command.
type Person interface {
	// Say shows each message on a line of its own.
	Say(messages ...string)
	// CanAsk reports whether there is a terminal. Without one, Confirm says no and Ask returns "".
	CanAsk() bool
	Confirm(question string) bool
	// Ask returns the line that was typed, trimmed.
	Ask(question string) string
	// AskHidden is Ask with no echo. It works even while stdin is a file, and fails if there is no terminal at all.
	AskHidden(question string) (string, error)
}

// Draft is a preset's file that has yet to be written.
type Draft interface {
	Person
	// Decode reads the keys that into has fields for, as they now stand. Nothing in them has been checked.
	Decode(into any) error
	// Set gives a key, which may be dotted, a value. nil removes the key.
	Set(key string, value any) error
	// Option returns the value of one of Setup.Options, or "".
	Option(name string) string

	// Lacks reports whether a secret is neither stored nor entered. The person is asked for each one that is still
	// lacking at the end.
	Lacks(secret string) bool
	// IsBoundElsewhere reports whether a secret is stored, and may not go to target.
	IsBoundElsewhere(secret string, target preset.Target) bool
	// TokenHelp returns what the template says of where to get the secret, or "".
	TokenHelp() string
	// Enter takes a lacking secret from a file, or from a hidden prompt if file is "". It is stored with the preset.
	Enter(secret, file string) error

	// Dial connects as a call would, through the user's proxy.
	Dial(ctx context.Context, address string) (net.Conn, error)
	// Secret returns a value for a login that the set-up cannot do without, and logs that. It fails if the home is
	// locked, or the value is bound to targets other than this one.
	Secret(name string, target preset.Target) (string, error)
	// SecretIn is Secret for the value that serves env.
	SecretIn(env, name string, target preset.Target) (string, error)
	// Inspect is SecretIn for a value that says itself where it goes. The caller must send it nowhere.
	Inspect(name, env string) (string, error)
	// Envs lists the environments for which a secret has a value of its own.
	Envs(secret string) []string
	// TLSConfig returns a new configuration that trusts what the user does.
	TLSConfig() (*tls.Config, error)
	// Agent is an AgentOpener, for a look at the agent's list of keys.
	Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error)
	// AgentFor is Agent for a login to target. Like Secret, it is logged, and fails if the home is locked.
	AgentFor(ctx context.Context, socket string, target preset.Target) (io.ReadWriteCloser, error)
}
