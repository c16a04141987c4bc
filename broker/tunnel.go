package broker

import (
	"context"
	"errors"
	"net"
	"net/netip"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// Tunnel is a connection to a host that no preset covers. No credential is involved, and only the name is logged.
type Tunnel struct {
	// Address is a host and port.
	Address string
	// Forbidden, if set, is why the front door refuses the tunnel.
	Forbidden error
	// CheckIP sees each address that the host's name resolves to.
	CheckIP func(netip.Addr) error
	// Use has the connection until it returns. A lock ends its context, and closes the connection under it.
	Use func(context.Context, net.Conn)
}

// Tunnel opens a tunnel, and returns when it has ended. If Use was never called, the result has a refusal.
func (b *Broker) Tunnel(ctx context.Context, client Client, tunnel Tunnel) Result {
	return b.run(ctx, client, &tunnelTask{Tunnel: tunnel, broker: b, client: client})
}

type tunnelTask struct {
	Tunnel
	broker *Broker
	client Client
	policy *home.Policy
}

func (t *tunnelTask) intent() audit.Intent {
	intent := t.client.intent("tunnel")
	intent.Target = t.Address
	intent.Detail = t.Address
	return intent
}

func (t *tunnelTask) check(policy *home.Policy) (plan, *preset.Refusal) {
	if t.Forbidden != nil {
		return plan{}, HostNotAllowed.Refuse("%v", preset.Loggable(t.Forbidden))
	}
	t.policy = policy
	return plan{act: t.act}, nil
}

func (t *tunnelTask) act(ctx context.Context, _ consent) (Result, audit.Outcome) {
	return Result{Refusal: t.connect(ctx)}, audit.Outcome{}
}

func (t *tunnelTask) connect(ctx context.Context) *preset.Refusal {
	dialer, err := t.broker.dialers.get(t.policy)
	if err != nil {
		return explain(err)
	}
	conn, err := dialer.DialChecked(ctx, t.Address, t.CheckIP)
	if refusal, ok := errors.AsType[*preset.Refusal](err); ok {
		return refusal
	}
	if err != nil {
		return preset.UpstreamFailed.Refuse("%v", preset.Loggable(err))
	}
	defer conn.Close()
	// Dialling can take long.
	if refusal := t.broker.checkLock(); refusal != nil {
		return refusal
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // Use may have closed it already.
	stopWatching := watch(t.broker.checkLock, cancel)
	defer stopWatching()
	t.Use(ctx, conn)
	refusal, _ := errors.AsType[*preset.Refusal](context.Cause(ctx))
	return refusal
}

// checkLock refuses while Warden is locked, or while it cannot be told whether it is.
func (b *Broker) checkLock() *preset.Refusal {
	if _, err := b.home.Unlocked(); err != nil {
		return explain(err)
	}
	return nil
}
