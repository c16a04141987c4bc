package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
)

// Tunnel connects a client to a host that no preset covers, and logs its name. No credential is involved.
// forbidden, if set, is why the front door refuses it. check sees each address that the name resolves to.
func (b *Broker) Tunnel(ctx context.Context, client Client, address string, forbidden error, check func(netip.Addr) error) (net.Conn, *preset.Refusal) {
	intent := client.intent("tunnel")
	intent.Target, intent.Detail = address, address
	policy, err := b.home.Unlocked()
	if err != nil {
		return nil, b.refuse(intent, explain("", err)).Refusal
	}
	if forbidden != nil {
		return nil, b.refuse(intent, HostNotAllowed.Refuse("%v", forbidden)).Refusal
	}
	var conn net.Conn
	intent.Decision = audit.Auto
	result := b.record(intent, false, func() (audit.Outcome, *preset.Refusal) {
		sender, err := b.senders.get(policy)
		if err != nil {
			return audit.Outcome{}, explain("", err)
		}
		if conn, err = sender.Dial(ctx, address, check); err == nil {
			return audit.Outcome{}, nil
		}
		if refusal, ok := errors.AsType[*preset.Refusal](err); ok {
			return audit.Outcome{}, refusal
		}
		return audit.Outcome{}, UpstreamFailed.Refuse("%v", err)
	})
	return conn, result.Refusal
}

// TLSConfig returns how to verify a host that no preset covers, for a program that leaves TLS to its proxy.
func (b *Broker) TLSConfig(host string) (*tls.Config, error) {
	policy, err := b.home.Policy()
	if err != nil {
		return nil, err
	}
	sender, err := b.senders.get(policy)
	if err != nil {
		return nil, err
	}
	return sender.TLSConfig(host), nil
}

// RejectRelay logs a request that the proxy turned away before it reached a preset.
func (b *Broker) RejectRelay(client Client, host string, refusal *preset.Refusal) {
	intent := client.intent(ToolProxyHTTP)
	intent.Target, intent.Detail = host, host
	b.refuse(intent, refusal)
}
