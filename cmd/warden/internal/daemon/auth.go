package daemon

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
)

// A holder is whoever has shown a good key.
type holder struct {
	home.Key
	hash   string
	policy *home.Policy
}

// presentedKey never looks at the URL, which ends up in logs, or at a cookie, which a browser sends unasked.
func presentedKey(r *http.Request) string {
	if scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(key)
	}
	return r.Header.Get("X-Api-Key")
}

// identify returns the holder of the key with this hash, or else answers the request.
func (d *Daemon) identify(w http.ResponseWriter, r *http.Request, hash string) (holder, bool) {
	policy, err := d.Home.Policy()
	if err != nil {
		d.unavailable(w, hash, err)
		return holder{}, false
	}
	key, ok := policy.Key(hash)
	if ok {
		w.Header().Del("Connection")
	} else {
		d.turnAway(w, r)
	}
	return holder{key, hash, policy}, ok
}

// unavailable answers a request while the store or the policy cannot be read. A stranger
// is not told why. An admin is told of a lock, since the page has no other way to show it.
func (d *Daemon) unavailable(w http.ResponseWriter, hash string, cause error) {
	if d.failures.Allow() {
		d.Warn(cause)
	}
	message := "Warden cannot read its policy; the user can run `warden doctor`"
	if errors.Is(cause, home.ErrLocked) {
		if _, isAdmin := d.Home.KeyForLock(hash); isAdmin {
			message = "Warden is locked, and cannot read its policy; run `warden doctor`"
		}
	}
	fail(w, http.StatusServiceUnavailable, message)
}

// turnAway slows a wrong key down. A good key never comes here, so no flood locks one out.
func (d *Daemon) turnAway(w http.ResponseWriter, r *http.Request) {
	if !d.failures.Allow() {
		select {
		case <-time.After(time.Second):
		case <-r.Context().Done():
		}
		w.Header().Set("Retry-After", "10")
		fail(w, http.StatusTooManyRequests, "too many wrong keys")
		return
	}
	intent := audit.Intent{Action: "login", Client: r.RemoteAddr, Decision: audit.Refused}
	_ = d.Home.Log.Note(intent, audit.Outcome{Code: "unauthorized"}) // it is refused either way
	unauthorized(w, r)
}

func unauthorized(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html") && !strings.HasPrefix(r.URL.Path, "/mcp") {
		http.Redirect(w, r, "/login", http.StatusSeeOther)
		return
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="warden"`)
	fail(w, http.StatusUnauthorized, "a good key is needed, in Authorization: Bearer or X-Api-Key")
}

type holderKey struct{}

func (d *Daemon) forAgent(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := presentedKey(r)
		if key == "" {
			unauthorized(w, r)
		} else if who, ok := d.identify(w, r, home.HashToken(key)); ok && who.Admin {
			fail(w, http.StatusForbidden, "an admin key is for the page, and must not be given to an agent")
		} else if ok {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), holderKey{}, who)))
		}
	})
}

// admin is the holder of an admin key, with the session if that is how they came.
type admin struct {
	holder
	session *home.Session
}

type adminHandler func(http.ResponseWriter, *http.Request, admin)

const maxAdminBody = 8 << 10

func (d *Daemon) forAdmin(next adminHandler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxAdminBody)
		var unread error
		if presentedKey(r) == "" && d.hasCookie(r) {
			unread = d.readSessions()
		}
		hash, session := d.credential(r)
		if hash == "" {
			unauthorized(w, r)
			return
		}
		who, ok := d.identifyAdmin(w, r, hash)
		switch {
		case !ok:
		case unread != nil: // a 401 would send the page to the login, away from its Lock button
			d.unavailable(w, hash, unread)
		default:
			next(w, r, admin{holder: who, session: session})
		}
	})
}

// credential returns the hash of the key that r shows, itself or by a known session, or "" if it shows none.
func (d *Daemon) credential(r *http.Request) (hash string, session *home.Session) {
	if key := presentedKey(r); key != "" {
		return home.HashToken(key), nil
	}
	session = d.knownSession(r)
	if session == nil || session.Token != home.HashToken(r.Header.Get(tokenHeader)) {
		return "", nil
	}
	return session.Key, session
}

func (d *Daemon) identifyAdmin(w http.ResponseWriter, r *http.Request, hash string) (holder, bool) {
	who, ok := d.identify(w, r, hash)
	if ok && !who.Admin {
		fail(w, http.StatusForbidden, "this needs an admin key")
	}
	return who, ok && who.Admin
}
