package broker

import (
	"sync"
	"time"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/auth"
	"github.com/warden/warden/broker/internal/send"
	"github.com/warden/warden/keychain"
)

// credentialLife is how long a secret's value stays in memory.
const credentialLife = 30 * time.Second

// credentialCache spares a call the read of the store. Any change to the home
// has a new serial, so a rotation or removal holds from the very next call.
type credentialCache struct {
	entries sync.Map // credentialKey → *cachedCredential
}

type credentialKey struct {
	preset string
	serial uint64
}

type cachedCredential struct {
	load func() (*auth.Credential, error)
}

func (c *credentialCache) get(p home.Confirmed) (*auth.Credential, error) {
	key := credentialKey{p.Name, p.Policy.Serial()}
	entry, ok := c.entries.Load(key)
	if !ok {
		fresh := &cachedCredential{sync.OnceValues(func() (*auth.Credential, error) {
			return auth.New(p.Preset, func(name string) (keychain.Secret, error) { return p.Policy.ReadSecret(name, p.Preset) })
		})}
		if entry, ok = c.entries.LoadOrStore(key, fresh); !ok {
			time.AfterFunc(credentialLife, func() { c.entries.CompareAndDelete(key, fresh) })
		}
	}
	credential, err := entry.(*cachedCredential).load() //nolint:forcetypeassert // nothing else is stored
	if err != nil {
		c.entries.CompareAndDelete(key, entry)
	}
	return credential, err
}

// senderCache keeps connections for as long as the network's settings stay the same.
type senderCache struct {
	mu     sync.Mutex
	key    [3]string
	sender *send.Sender
}

func (c *senderCache) get(policy *home.Policy) (*send.Sender, error) {
	s := policy.Settings()
	c.mu.Lock()
	defer c.mu.Unlock()
	if key := [3]string{s.CADigest, s.Proxy, s.NoProxy}; c.sender == nil || key != c.key {
		certificates, err := policy.Certificates()
		if err != nil {
			return nil, err
		}
		if c.sender != nil {
			c.sender.Close()
		}
		c.key, c.sender = key, send.New(send.Network{Certificates: certificates, Proxy: s.Proxy, NoProxy: s.NoProxy})
	}
	return c.sender, nil
}

func (c *senderCache) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sender != nil {
		c.sender.Close()
	}
}
