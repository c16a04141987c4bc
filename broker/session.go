package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/dial"
	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// replyGrace is how long the reply to a write may stream before it counts as a stream, which a lock ends.
const replyGrace = time.Second

// A session is a kind's way to a secret, the network and the client, for one step. It implements kind.Session, which
// has the contract of each method.
type session struct {
	call    *presetCall
	lease   *lease
	isWrite bool

	ctx          context.Context //nolint:containedctx // A session lasts for one run.
	cancel       context.CancelCauseFunc
	stopWatching func()

	// mu guards the rest, and the call's known secrets.
	mu                        sync.Mutex
	readSecret, dialedUnbound bool
	sent                      bool
	streamingSince            time.Time
}

// openSession starts the call's clock, and the watch on the policy. The caller must close the session.
func (c *presetCall) openSession(ctx context.Context, a Admitted) (*session, *preset.Refusal) {
	lease, err := c.broker.borrowLease(a.Confirmed)
	if err != nil {
		return nil, explain(err)
	}
	if c.known == nil {
		c.known = lease.secrets.NoneKnown()
	}
	if c.clock == nil && !a.Action.Streams {
		c.clock = newClock(a.TimeLimit())
	}
	s := &session{call: c, lease: lease, isWrite: !a.Action.Read}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.stopWatching = watch(s.checkUnderWay, s.cancel)
	c.clock.start(s.cancel)
	return s, nil
}

func (s *session) close() {
	s.call.clock.stop()
	s.stopWatching()
	s.cancel(nil)
	s.lease.sessions.Done()
}

// lastLook says why nothing more may go out in this session, or returns nil.
func (s *session) lastLook() *preset.Refusal { return s.look(s.lease.checkUnder) }

func (s *session) LastLook() error {
	if refusal := s.lastLook(); refusal != nil {
		return refusal
	}
	return context.Cause(s.ctx)
}

// look checks the lock and the client, and then has checkPreset check the rest.
func (s *session) look(checkPreset func(*home.Policy) *preset.Refusal) *preset.Refusal {
	policy, err := s.call.broker.home.Unlocked()
	if err != nil {
		return explain(err)
	}
	if refusal := s.call.client.checkStillAllowed(policy, s.Env()); refusal != nil {
		return refusal
	}
	return checkPreset(policy)
}

// checkUnderWay is lastLook, with a look at the preset's file too. It leaves a write that has gone out whole to
// finish: to cut it off would undo nothing, and would hide from the agent whether it was carried out.
func (s *session) checkUnderWay() *preset.Refusal {
	refusal := s.look(s.lease.checkWithFile)
	s.mu.Lock()
	defer s.mu.Unlock()
	isStream := !s.streamingSince.IsZero() && time.Since(s.streamingSince) > replyGrace
	if s.isWrite && s.sent && !isStream {
		return nil
	}
	return refusal
}

func (s *session) Env() string { return s.lease.preset.Env }

func (s *session) Lease() kind.Lease { return s.lease }

var errSecretAndUnbound = errors.New("one run cannot both read a secret and connect to a host that it is not bound to")

func (s *session) Secret(ctx context.Context, name string) (string, error) {
	// Protocols drop the space around a value, and the rest is what could come back.
	return s.SecretWithin(ctx, name, func(value string) []string { return []string{strings.TrimSpace(value)} })
}

func (s *session) SecretWithin(ctx context.Context, name string, forms func(string) []string) (string, error) {
	if err := s.lease.checkSecretName(name); err != nil {
		return "", err
	}
	if err := s.claim(&s.readSecret, &s.dialedUnbound); err != nil {
		return "", err
	}
	value, err := s.lease.secrets.Get(ctx, name)
	if cause := context.Cause(ctx); cause != nil {
		return "", cause
	}
	if err != nil {
		return "", explain(err)
	}
	// The keychain or a command may have waited long for a person.
	if refusal := s.lastLook(); refusal != nil {
		return "", refusal
	}
	s.Learn(forms(value)...)
	return value, nil
}

// claim sets one of two flags that exclude each other.
func (s *session) claim(flag, other *bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *other {
		return errSecretAndUnbound
	}
	*flag = true
	return nil
}

func (s *session) Learn(derived ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range derived {
		s.call.known = s.call.known.With(value)
	}
}

func (s *session) Scrubber() *scrub.Scrubber {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.call.known.Scrubber
}

func (s *session) Dial(ctx context.Context, address string) (net.Conn, error) {
	if err := s.lease.checkTarget(address); err != nil {
		return nil, err
	}
	return s.dial(ctx, address)
}

func (s *session) DialUnbound(ctx context.Context, address string) (net.Conn, error) {
	if err := s.claim(&s.dialedUnbound, &s.readSecret); err != nil {
		return nil, err
	}
	return s.dial(ctx, address)
}

func (s *session) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := s.lease.dialGuarded(ctx, address, s.lastLook)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(s.ctx, func() { _ = conn.Close() }) // The kind may have closed it already.
	return conn, nil
}

func (s *session) Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	if err := s.claim(&s.readSecret, &s.dialedUnbound); err != nil {
		return nil, err
	}
	if refusal := s.lastLook(); refusal != nil {
		return nil, refusal
	}
	conn, err := dial.Agent(ctx, socket)
	if err != nil {
		return nil, preset.SecretUnavailable.Refuse("the user's ssh-agent cannot be reached; ask them to start it").
			LoggedAs("%v", err)
	}
	context.AfterFunc(s.ctx, func() { _ = conn.Close() }) // The kind may have closed it already.
	return conn, nil
}

func (s *session) Sent() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent = true
}

func (s *session) Hold(ctx context.Context, reply io.Reader, length, limit int64) ([]byte, error) {
	tooLarge := func() error { return fmt.Errorf("%w: it is past %d bytes", kind.ErrTooLarge, limit) }
	if length > limit {
		return nil, tooLarge()
	}
	// A call that waited for a second share while it had a first could wait for ever.
	s.call.share.Release()
	data, share, err := budget.Replies.ReadAll(ctx, reply, length, limit, s.pauseClock)
	s.call.share = share
	if err != nil {
		return nil, fmt.Errorf("the reply broke off: %w", err)
	}
	if int64(len(data)) > limit {
		return nil, tooLarge()
	}
	return data, nil
}

func (s *session) Reserve(ctx context.Context, size int64) (err error) {
	s.call.share.Release()
	defer s.pauseClock()()
	s.call.share, err = budget.Replies.Reserve(ctx, size)
	return err
}

func (s *session) pauseClock() (resume func()) {
	s.call.clock.stop()
	return func() { s.call.clock.start(s.cancel) }
}

func (s *session) Stream(client scrub.Flusher, reply io.ReadCloser, source scrub.Source) (redactions int, err error) {
	s.mu.Lock()
	s.streamingSince = time.Now()
	s.mu.Unlock()
	return s.Scrubber().Copy(client, reply, source)
}
