package broker

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/dial"
	"github.com/warden/warden/broker/internal/secrets"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// A lease is what one preset keeps between calls, in one environment. It implements kind.Lease.
type lease struct {
	broker *Broker
	// preset is as it was when the lease began.
	preset  home.Confirmed
	dialer  *dial.Dialer
	secrets *secrets.Cache
	// sessions counts those that use the lease, which is closed only after the last.
	sessions sync.WaitGroup

	keepOnce sync.Once
	kept     io.Closer
}

func (l *lease) Keep(open func() io.Closer) io.Closer {
	l.keepOnce.Do(func() { l.kept = open() })
	return l.kept
}

func (l *lease) TLSConfig() *tls.Config { return l.dialer.TLSConfig() }

func (l *lease) Dial(ctx context.Context, address string) (kind.KeptConn, error) {
	if err := l.checkTarget(address); err != nil {
		return nil, err
	}
	return l.dialGuarded(ctx, address, l.lastLook)
}

// checkTarget keeps a connection that may carry a secret to the places that the secret is bound to.
func (l *lease) checkTarget(address string) error {
	isTarget := func(t preset.Target) bool { return !t.Related && t.Address == address }
	if !slices.ContainsFunc(l.preset.Rules.Targets(), isTarget) {
		return fmt.Errorf("%s is not a target of preset %s", address, l.preset.Name)
	}
	return nil
}

func (l *lease) dialGuarded(ctx context.Context, address string, look func() *preset.Refusal) (kind.KeptConn, error) {
	conn, err := l.dialer.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return &guardedConn{Conn: conn, look: look}, nil
}

func (l *lease) Renew(name string, exchange func(current string) (next string, err error)) error {
	if err := l.checkSecretName(name); err != nil {
		return err
	}
	return l.broker.secrets.Renew(l.preset, name, exchange)
}

func (l *lease) checkSecretName(name string) error {
	if !slices.Contains(l.preset.Secrets(), name) {
		return fmt.Errorf("%s is not a secret of preset %s", name, l.preset.Name)
	}
	return nil
}

// lastLook says why nothing more may go out under the lease, or returns nil.
func (l *lease) lastLook() *preset.Refusal {
	policy, err := l.broker.home.Unlocked()
	if err != nil {
		return explain(err)
	}
	return l.checkUnder(policy)
}

// checkUnder leaves the preset's file alone while the policy is the one that the lease began under. That policy still
// admits the call, and the watch notices an edit that nobody has confirmed.
func (l *lease) checkUnder(policy *home.Policy) *preset.Refusal {
	if policy.Digest() == l.preset.Policy.Digest() {
		return l.preset.CheckInForce(time.Now())
	}
	return l.checkWithFile(policy)
}

func (l *lease) checkWithFile(policy *home.Policy) *preset.Refusal {
	now, err := policy.Usable(l.preset.Name)
	if err != nil {
		return explain(err)
	}
	if refusal := now.CheckInForce(time.Now()); refusal != nil {
		return refusal
	}
	if l.restsOn(now) {
		return nil
	}
	if err := now.Policy.CheckSecrets(now.In(l.preset.Env)); err != nil {
		return explain(err)
	}
	return presetChanged(now.Name)
}

// restsOn reports whether the preset and its secrets' values are in now as they were when the lease began.
func (l *lease) restsOn(now home.Confirmed) bool {
	before := l.preset
	if now.Stamp != before.Stamp {
		return false
	}
	if now.Policy.Digest() == before.Policy.Digest() {
		return true
	}
	for _, name := range before.Secrets() {
		id := before.Policy.Resolve(name, before.Env)
		if now.Policy.Resolve(name, before.Env) != id || now.Policy.SecretStamp(id) != before.Policy.SecretStamp(id) {
			return false
		}
	}
	return true
}

// leases holds the current lease of each preset and environment.
type leases struct {
	mu      sync.Mutex
	current map[leaseKey]*lease
	ending  sync.WaitGroup
}

type leaseKey struct{ preset, env string }

// borrowLease returns the lease for p, which is a new one if anything that the last one rests on has changed. The
// caller must call Done on its sessions.
func (b *Broker) borrowLease(p home.Confirmed) (*lease, error) {
	dialer, err := b.dialers.get(p.Policy)
	if err != nil {
		return nil, err
	}
	all := &b.leases
	all.mu.Lock()
	defer all.mu.Unlock()
	key := leaseKey{p.Name, p.Env}
	l := all.current[key]
	if l == nil || l.dialer != dialer || !l.restsOn(p) {
		all.end(key)
		l = &lease{broker: b, preset: p, dialer: dialer, secrets: b.secrets.NewCache(p)}
		if all.current == nil {
			all.current = map[leaseKey]*lease{}
		}
		all.current[key] = l
	}
	l.sessions.Add(1)
	return l, nil
}

// end closes what a lease has kept, once its last session is over. The caller must hold mu.
func (all *leases) end(key leaseKey) {
	l := all.current[key]
	if l == nil {
		return
	}
	delete(all.current, key)
	all.ending.Go(func() {
		l.sessions.Wait()
		if kept := l.Keep(func() io.Closer { return nil }); kept != nil {
			if err := kept.Close(); err != nil {
				l.broker.warn(fmt.Errorf("the connections of preset %s did not close cleanly", key.preset))
			}
		}
	})
}

func (all *leases) close() {
	all.mu.Lock()
	for key := range all.current {
		all.end(key)
	}
	all.mu.Unlock()
	all.ending.Wait()
}
