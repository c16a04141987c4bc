package broker

import (
	"crypto/tls"
	"sync"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/dial"
)

// dialerCache keeps one dialer for as long as the network's settings stay the same.
type dialerCache struct {
	mu       sync.Mutex
	settings networkSettings
	dialer   *dial.Dialer
}

type networkSettings struct{ caDigest, proxy, noProxy string }

func (c *dialerCache) get(policy *home.Policy) (*dial.Dialer, error) {
	s := policy.Settings()
	settings := networkSettings{s.CADigest, s.Proxy, s.NoProxy}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dialer != nil && c.settings == settings {
		return c.dialer, nil
	}
	certificates, err := policy.Certificates()
	if err != nil {
		return nil, err
	}
	c.settings = settings
	c.dialer = dial.New(dial.Network{Certificates: certificates, Proxy: s.Proxy, NoProxy: s.NoProxy})
	return c.dialer, nil
}

// TLSConfig returns a new configuration that trusts what the user does. It is for a program that leaves TLS to Warden.
func (b *Broker) TLSConfig() (*tls.Config, error) {
	policy, err := b.home.Policy()
	if err != nil {
		return nil, err
	}
	dialer, err := b.dialers.get(policy)
	if err != nil {
		return nil, err
	}
	return dialer.TLSConfig(), nil
}
