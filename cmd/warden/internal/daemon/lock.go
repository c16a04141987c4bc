package daemon

import (
	"net/http"
	"time"

	"github.com/warden/warden/audit"
)

// Locking must work while the store or the manifest is out of order. So the two routes in this file, and no others, go
// by what was last known of an admin, and never wait long for the store.

// refreshLogins waits a moment for the logins to be read again, if r may have one.
func (d *Daemon) refreshLogins(r *http.Request) {
	if !d.hasCookie(r) {
		return
	}
	read := make(chan error, 1)
	go func() { read <- d.readLogins() }()
	select {
	case <-read:
	case <-time.After(time.Second):
	}
}

// lockHome locks Warden for an admin.
func (d *Daemon) lockHome(w http.ResponseWriter, r *http.Request) {
	d.refreshLogins(r)
	hash, _ := d.credential(r)
	if hash == "" {
		unauthorized(w, r)
		return
	}
	key, isAdmin := d.Home.KeyForLock(hash)
	if isAdmin {
		done(w, d.Home.Lock(key.Name))
		return
	}
	// The usual check gives the refusal. It admits an admin only if the store has answered meanwhile.
	if who, ok := d.identifyAdmin(w, r, hash); ok {
		done(w, d.Home.Lock(who.Name))
	}
}

// shellForLock serves the page, which holds no data, to whoever could use its Lock button.
func (d *Daemon) shellForLock(w http.ResponseWriter, r *http.Request) {
	d.refreshLogins(r)
	if shown := d.knownLogin(r); shown != nil {
		if _, isAdmin := d.Home.KeyForLock(shown.Key); isAdmin {
			d.render(w, "shell", audit.Decisions)
			return
		}
	}
	d.shell(w, r)
}
