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
// has a new digest, so a rotation or removal holds from the very next call.
type credentialCache struct {
	mu      sync.Mutex
	entries map[credentialKey]*cachedCredential
	tokens  map[string]*accessToken // by preset and environment
}

type credentialKey struct {
	preset, env, policy string
}

type cachedCredential struct {
	load func() (auth.Credential, error)
}

type accessToken struct {
	auth.Token
	madeFrom string
}

func (c *credentialCache) get(p home.Confirmed, sender *send.Sender) (auth.Credential, error) {
	key := credentialKey{p.Name, p.Env(), p.Policy.Digest()}
	c.mu.Lock()
	entry := c.entries[key]
	if entry == nil {
		entry = &cachedCredential{sync.OnceValues(func() (auth.Credential, error) { return auth.New(p.Preset, c.source(p, sender)) })}
		c.entries[key] = entry
		time.AfterFunc(credentialLife, func() { c.drop(key, entry) })
	}
	c.mu.Unlock()
	credential, err := entry.load()
	if err != nil {
		c.drop(key, entry)
	}
	return credential, err
}

func (c *credentialCache) drop(key credentialKey, entry *cachedCredential) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == entry {
		delete(c.entries, key)
	}
}

func (c *credentialCache) source(p home.Confirmed, sender *send.Sender) auth.Source {
	return auth.Source{
		Read: func(name string) (keychain.Secret, error) { return p.Policy.ReadSecret(name, p.Preset) },
		OAuth: auth.OAuth{
			Transport: sender.Transport(), Token: c.token(p),
			Refresh: func(exchange func(keychain.Secret) (keychain.Secret, bool, error)) error {
				return p.Policy.RefreshSecret(p.OAuthRefreshToken, p.Preset, exchange)
			},
		},
	}
}

// token returns p's access token, which lasts until the preset or one of its secrets is changed.
func (c *credentialCache) token(p home.Confirmed) *auth.Token {
	key, madeFrom := p.Name+"@"+p.Env(), p.Stamp
	for _, name := range p.Secrets() {
		madeFrom += " " + p.Policy.SecretStamp(p.Policy.Resolve(name, p.Env()))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tokens[key]; t == nil || t.madeFrom != madeFrom {
		c.tokens[key] = &accessToken{madeFrom: madeFrom}
	}
	return &c.tokens[key].Token
}

func (c *credentialCache) settle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tokens {
		t.Settle()
	}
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
