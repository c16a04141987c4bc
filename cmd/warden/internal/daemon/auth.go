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
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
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
	if !ok {
		d.turnAway(w, r)
		return holder{}, false
	}
	w.Header().Del("Connection") // Only a holder may keep a connection open.
	return holder{Key: key, hash: hash, policy: policy}, true
}

// identifyAdmin is identify for a route that needs an admin key.
func (d *Daemon) identifyAdmin(w http.ResponseWriter, r *http.Request, hash string) (holder, bool) {
	who, ok := d.identify(w, r, hash)
	if !ok {
		return holder{}, false
	}
	if !who.Admin {
		fail(w, http.StatusForbidden, "this needs an admin key")
		return holder{}, false
	}
	return who, true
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
	_ = d.Home.Log.Note(intent, audit.Outcome{Code: "unauthorized"}) // It is refused either way.
	unauthorized(w, r)
}

// unauthorized sends a browser to the login, and tells a program how to show a key.
func unauthorized(w http.ResponseWriter, r *http.Request) {
	wantsPage := r.Method == http.MethodGet && strings.Contains(r.Header.Get("Accept"), "text/html")
	if wantsPage && !strings.HasPrefix(r.URL.Path, "/mcp") {
		http.Redirect(w, r, "/login", http.StatusSeeOther)
		return
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="warden"`)
	fail(w, http.StatusUnauthorized, "a good key is needed, in Authorization: Bearer or X-Api-Key")
}

// holderKey is the key of the holder in an agent's request's context.
type holderKey struct{}

// forAgent lets only the holder of an agent's key through to next.
func (d *Daemon) forAgent(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		key := presentedKey(r)
		if key == "" {
			unauthorized(w, r)
			return
		}
		who, ok := d.identify(w, r, home.HashToken(key))
		if !ok {
			return
		}
		if who.Admin {
			fail(w, http.StatusForbidden, "an admin key is for the page, and must not be given to an agent")
			return
		}
		ctx := context.WithValue(r.Context(), holderKey{}, who)
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// admin is the holder of an admin key.
type admin struct {
	holder
	// login is nil if they showed the key itself.
	login *login
}

type adminHandler func(http.ResponseWriter, *http.Request, admin)

const maxAdminBody = 8 << 10

// forAdmin lets only an admin through to next.
func (d *Daemon) forAdmin(next adminHandler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxAdminBody)
		var loginsErr error
		if presentedKey(r) == "" && d.hasCookie(r) {
			loginsErr = d.readLogins()
		}
		hash, shown := d.credential(r)
		if hash == "" {
			unauthorized(w, r)
			return
		}
		who, ok := d.identifyAdmin(w, r, hash)
		if !ok {
			return
		}
		if loginsErr != nil {
			// A 401 would send the page to the login, away from its Lock button.
			d.unavailable(w, hash, loginsErr)
			return
		}
		next(w, r, admin{holder: who, login: shown})
	})
}

// credential returns the hash of the key that r shows, itself or by a known login, or "" if it shows none.
// A login counts only with both its cookie and its token.
func (d *Daemon) credential(r *http.Request) (hash string, shown *login) {
	if key := presentedKey(r); key != "" {
		return home.HashToken(key), nil
	}
	shown = d.knownLogin(r)
	if shown == nil || shown.Token != home.HashToken(r.Header.Get(tokenHeader)) {
		return "", nil
	}
	return shown.Key, shown
}
