package daemon

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxLogins is how many of the newest logins are kept.
	maxLogins = 20
	// loginRecheck bounds how long a logout through another daemon can go unseen.
	loginRecheck = 2 * time.Second
)

// A login is one browser's. Every field but the time is a hash.
// Logins are kept in the home's store, so that they outlast a restart and no file can add one.
type login struct {
	Cookie  string    `json:"cookie"`
	Token   string    `json:"token"`
	Key     string    `json:"key"`
	Expires time.Time `json:"expires"`
}

func (l login) expired() bool { return !time.Now().Before(l.Expires) }

// loginCache spares each of the page's polls a read of the store.
type loginCache struct {
	mu     sync.Mutex
	err    error
	readAt time.Time
	// known is the last list that could be read. Locking uses it without waiting for mu.
	known atomic.Pointer[[]login]
}

// find returns the known login with this cookie's hash, or nil if none is still good.
func (c *loginCache) find(cookie string) *login {
	known := c.known.Load()
	if known == nil {
		return nil
	}
	for _, l := range *known {
		if l.Cookie == cookie && !l.expired() {
			return &l
		}
	}
	return nil
}

// invalidate makes the next read go to the store.
func (c *loginCache) invalidate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readAt = time.Time{}
}

// readLogins brings the known logins up to date. After an error they are good for locking alone.
func (d *Daemon) readLogins() error {
	c := &d.logins
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) <= loginRecheck {
		return c.err
	}
	var logins []login
	c.err = d.Home.Logins.Read(&logins)
	c.readAt = time.Now()
	if c.err == nil {
		c.known.Store(&logins)
	}
	return c.err
}

func (d *Daemon) addLogin(added login) error {
	return d.changeLogins(func(logins []login) []login { return append(logins, added) })
}

func (d *Daemon) removeLogin(cookie string) error {
	return d.changeLogins(func(logins []login) []login {
		return slices.DeleteFunc(logins, func(l login) bool { return l.Cookie == cookie })
	})
}

// changeLogins keeps the newest of the logins that change returns.
func (d *Daemon) changeLogins(change func([]login) []login) error {
	var logins []login
	updateErr := d.Home.Logins.Update(&logins, func() {
		logins = slices.DeleteFunc(logins, login.expired)
		logins = change(logins)
		excess := max(len(logins)-maxLogins, 0)
		logins = logins[excess:]
	})
	d.logins.invalidate()
	readErr := d.readLogins()
	return cmp.Or(updateErr, readErr)
}
