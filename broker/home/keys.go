package home

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
)

// ErrUnknownKey means that no key to the daemon has a name.
var ErrUnknownKey = errors.New("there is no key")

// Key is what one holder of a key to the daemon may do.
type Key struct {
	Name string `json:"name"`
	// Admin is for the page and /api/, and excludes all that is for an agent.
	Admin       bool      `json:"admin,omitzero"`
	AllPresets  bool      `json:"all_presets,omitzero"`
	Presets     []string  `json:"presets,omitempty"`
	Env         string    `json:"env,omitempty"`
	SecretTools bool      `json:"secret_tools,omitzero"`
	Created     time.Time `json:"created"`
	Expires     time.Time `json:"expires,omitzero"`
}

// Expired reports whether the key has run out.
func (k Key) Expired() bool { return !k.Expires.IsZero() && !time.Now().Before(k.Expires) }

// NewToken returns 260 random bits. With so many, it is safe to keep a plain hash of them.
func NewToken() string { return rand.Text() + rand.Text() }

// HashToken returns what is kept of a token.
func HashToken(token string) string { return digest([]byte(token)) }

// Key returns the key with this hash, if it is still good.
func (p *Policy) Key(hash string) (Key, bool) {
	key, ok := p.manifest.Keys[hash]
	return key, ok && !key.Expired()
}

// Keys lists the keys, oldest first.
func (p *Policy) Keys() []Key {
	return slices.SortedFunc(maps.Values(p.manifest.Keys), func(a, b Key) int { return a.Created.Compare(b.Created) })
}

func (p *Policy) hashOfKey(name string) (hash string, ok bool) {
	for hash, key := range p.manifest.Keys {
		if key.Name == name {
			return hash, true
		}
	}
	return "", false
}

// AddKey makes a key and returns its token. Only the token's hash is kept, so it cannot be shown again.
func (h *Home) AddKey(key Key) (string, error) {
	if err := preset.CheckName(key.Name); err != nil {
		return "", err
	}
	intent := audit.Intent{Action: "key.add", Env: key.Env, Detail: key.Name}
	if key.Admin {
		intent.Detail += " (admin)"
	}
	token := "wk_" + NewToken()
	_, err := h.change(intent, func(t *tx) error {
		if err := t.checkNewKey(key); err != nil {
			return err
		}
		key.Created = time.Now().UTC()
		t.manifest.Keys[HashToken(token)] = key
		return nil
	})
	if err != nil {
		return "", err
	}
	return token, nil
}

func (p *Policy) checkNewKey(key Key) error {
	if _, taken := p.hashOfKey(key.Name); taken {
		return fmt.Errorf("key %s already exists; remove it first, or choose another name", key.Name)
	}
	for _, name := range key.Presets {
		if _, ok := p.manifest.Presets[name]; !ok {
			return UnknownPreset(name)
		}
	}
	if key.Env != "" && !slices.Contains(p.Envs(), key.Env) {
		return &UnknownEnvError{Env: key.Env}
	}
	return nil
}

// RemoveKey ends a key, and so the logins that were made with it.
func (h *Home) RemoveKey(name string) error {
	if err := preset.CheckName(name); err != nil {
		return err
	}
	_, err := h.change(audit.Intent{Action: "key.remove", Detail: name}, func(t *tx) error {
		hash, ok := t.hashOfKey(name)
		if !ok {
			return fmt.Errorf("%w %s", ErrUnknownKey, name)
		}
		delete(t.manifest.Keys, hash)
		return nil
	})
	return err
}
