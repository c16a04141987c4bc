package home

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
)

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

// NewToken returns 260 random bits. With so many, a plain hash is enough to keep.
func NewToken() string { return rand.Text() + rand.Text() }

// HashToken returns what is kept of a key or cookie.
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

// AddKey makes a key, and returns it for the only time.
func (h *Home) AddKey(key Key) (string, error) {
	if err := preset.CheckName(key.Name); err != nil {
		return "", err
	}
	token := "wk_" + NewToken()
	detail := map[bool]string{true: " (admin)"}[key.Admin]
	_, err := h.change(audit.Intent{Action: "key.add", Env: key.Env, Detail: key.Name + detail}, func(t *tx) error {
		if slices.ContainsFunc(t.Keys(), func(other Key) bool { return other.Name == key.Name }) {
			return fmt.Errorf("key %s already exists; remove it first, or choose another name", key.Name)
		}
		for _, name := range key.Presets {
			if _, ok := t.manifest.Presets[name]; !ok {
				return UnknownPreset(name)
			}
		}
		if key.Env != "" && !slices.Contains(t.Envs(), key.Env) {
			return fmt.Errorf("there is no environment %s; `warden secret add NAME --env %[1]s` makes it", key.Env)
		}
		key.Created = time.Now().UTC()
		t.manifest.Keys[HashToken(token)] = key
		return nil
	})
	return token, err
}

// RemoveKey ends a key, and so its sessions.
func (h *Home) RemoveKey(name string) error {
	if err := preset.CheckName(name); err != nil {
		return err
	}
	_, err := h.change(audit.Intent{Action: "key.remove", Detail: name}, func(t *tx) error {
		before := len(t.manifest.Keys)
		if maps.DeleteFunc(t.manifest.Keys, func(_ string, key Key) bool { return key.Name == name }); len(t.manifest.Keys) == before {
			return fmt.Errorf("there is no key %s; `warden key list` shows them", name)
		}
		return nil
	})
	return err
}

// Session is a browser's login. Every field but the time is a hash.
type Session struct {
	Cookie  string    `json:"cookie"`
	Token   string    `json:"token"`
	Key     string    `json:"key"`
	Expires time.Time `json:"expires"`
}

// Sessions live in the store, so that they outlast a restart and no file can add one.
const (
	sessionsItem = "sessions"
	maxSessions  = 20
)

// Sessions returns those that have not run out.
func (h *Home) Sessions() (sessions []Session, err error) {
	err = h.getState(sessionsItem, &sessions)
	return slices.DeleteFunc(sessions, func(s Session) bool { return time.Now().After(s.Expires) }), err
}

// UpdateSessions keeps the newest of those that change returns.
func (h *Home) UpdateSessions(change func([]Session) []Session) error {
	return h.exclusively(func() error {
		sessions, err := h.Sessions()
		if err != nil {
			return err
		}
		sessions = change(sessions)
		return h.putState(sessionsItem, sessions[max(len(sessions)-maxSessions, 0):])
	})
}
