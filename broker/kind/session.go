package kind

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"

	"github.com/warden/warden/broker/internal/scrub"
)

// Session is a kind's only way to a secret, the network and the client, for the length of one run.
//
// It takes a last look at the lock and the policy after it has read a secret, and before each write to a connection.
// If they no longer allow the call, the method or the write fails with a *preset.Refusal, and within 2 s the run's
// context ends with that as its cause.
type Session interface {
	// Env is the environment of the call, or "".
	Env() string

	// Secret returns the value of one of the preset's secrets, which is scrubbed from then on.
	Secret(ctx context.Context, name string) (string, error)
	// SecretWithin is Secret for a value that may be too common a word to scrub wherever it stands. What is scrubbed
	// from then on is the texts that forms returns for it.
	SecretWithin(ctx context.Context, name string, forms func(value string) []string) (string, error)
	// Learn has values that were derived from a secret scrubbed too.
	Learn(derived ...string)
	// Scrubber is for text that must be scrubbed before the kind decodes or cuts it.
	Scrubber() *scrub.Scrubber

	// Dial connects to one of the preset's targets. The connection is closed when the run's context ends.
	Dial(ctx context.Context, address string) (net.Conn, error)
	// DialUnbound is Dial for any address. It fails if this run has read a secret, and no secret can be read after it.
	DialUnbound(ctx context.Context, address string) (net.Conn, error)
	// Agent connects to the user's ssh-agent: at socket, or if that is "", at the usual place. It counts as reading a
	// secret. The connection is closed when the run's context ends.
	Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error)
	// Lease returns what outlasts the run.
	Lease() Lease

	// LastLook takes the last look for something that leaves by no connection of the session's, such as a signature.
	LastLook() error
	// Sent says that the request has gone out whole. If it is a write, it is then left to finish.
	Sent()
	// Hold reads a reply to its end, once there is room for it in memory. length is the declared one, or -1. It fails
	// with ErrTooLarge past limit. The reply counts against the budget until the next Hold, or the end of the call.
	Hold(ctx context.Context, reply io.Reader, length, limit int64) ([]byte, error)
	// Reserve is Hold for a reply that the kind builds itself. It waits until there is room for size bytes.
	Reserve(ctx context.Context, size int64) error
	// Stream scrubs a reply on its way to the client, and returns how many secrets there were. A stream is never
	// left to finish.
	Stream(client scrub.Flusher, reply io.ReadCloser, source scrub.Source) (redactions int, err error)
}

// KeptConn is a connection that outlasts a run.
type KeptConn interface {
	net.Conn
	// Abort closes the connection. First it lets stop write for up to a second, whatever the policy now says, so that
	// a lock ends work on the server too. stop must send nothing but the order to stop.
	Abort(stop func())
}

// ErrTooLarge is a reply past the limit that Hold was given.
var ErrTooLarge = errors.New("the response is too large")

// Lease is what one preset keeps between calls. It ends when the preset, one of its secrets or the network's
// settings change.
type Lease interface {
	// Keep returns the kind's own state, such as its open connections. open makes it at first use, and it is closed
	// when the lease ends.
	Keep(open func() io.Closer) io.Closer
	// Dial is Session.Dial for a connection that serves many runs. Its writes still take the last look.
	Dial(ctx context.Context, address string) (KeptConn, error)
	// TLSConfig returns a new configuration that trusts what the user does.
	TLSConfig() *tls.Config
	// Renew gives exchange a secret that works only once, while no other process uses it, and stores its successor.
	Renew(name string, exchange func(current string) (next string, err error)) error
}
