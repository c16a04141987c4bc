package daemon

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
)

const (
	loginLife = 30 * 24 * time.Hour
	// tokenHeader carries the second half of a login. A browser sends its cookie to every port of a host, an agent's
	// dev server included. So the page also sends this token, which only its own origin can read.
	tokenHeader = "X-Warden-Token"
)

// cookieName differs by home, so that two daemons on one host do not log each other out.
func (d *Daemon) cookieName() string { return "warden_" + home.HashToken(d.Home.Dir)[:8] }

func (d *Daemon) hasCookie(r *http.Request) bool { return len(r.CookiesNamed(d.cookieName())) > 0 }

func (d *Daemon) setCookie(w http.ResponseWriter, r *http.Request, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // It is Secure wherever there is TLS, and the loopback has none.
		Name:     d.cookieName(),
		Value:    value,
		Path:     "/",
		MaxAge:   int(life.Seconds()),
		HttpOnly: true,
		SameSite: http.SameSiteStrictMode,
		Secure:   cameOverTLS(r),
	})
}

// cameOverTLS reports whether the browser used TLS, to the daemon or to a proxy in front of it.
func cameOverTLS(r *http.Request) bool {
	return r.TLS != nil ||
		strings.HasPrefix(r.Header.Get("Origin"), "https://") ||
		r.Header.Get("X-Forwarded-Proto") == "https"
}

// currentLogin returns the login that r's cookie names, or nil if there is none or the store cannot say.
func (d *Daemon) currentLogin(r *http.Request) *login {
	if !d.hasCookie(r) || d.readLogins() != nil {
		return nil
	}
	return d.knownLogin(r)
}

// knownLogin is currentLogin without a look at the store.
func (d *Daemon) knownLogin(r *http.Request) *login {
	// A server on another port can set a cookie of the same name, so each one is tried.
	for _, cookie := range r.CookiesNamed(d.cookieName()) {
		if found := d.logins.find(home.HashToken(cookie.Value)); found != nil {
			return found
		}
	}
	return nil
}

// login exchanges an admin key for a cookie and a token. A login that cannot be logged is refused.
func (d *Daemon) login(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxAdminBody)
	who, ok := d.identifyAdmin(w, r, home.HashToken(keyForLogin(r)))
	if !ok {
		return
	}
	if err := d.Home.Log.Note(audit.Intent{Action: "login", Client: who.Name}, audit.Outcome{}); err != nil {
		fail(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	cookie := home.NewToken()
	token := home.NewToken()
	err := d.addLogin(login{
		Cookie:  home.HashToken(cookie),
		Token:   home.HashToken(token),
		Key:     who.hash,
		Expires: time.Now().Add(loginLife),
	})
	if err != nil {
		fail(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	d.setCookie(w, r, cookie, loginLife)
	reply(w, map[string]string{"token": token})
}

// keyForLogin takes the key from a form, from JSON or from a header.
func keyForLogin(r *http.Request) string {
	key := r.PostFormValue("key")
	if key == "" {
		var body struct {
			Key string `json:"key"`
		}
		_ = json.UnmarshalRead(r.Body, &body) // A body that is not JSON has no key.
		key = body.Key
	}
	return cmp.Or(strings.TrimSpace(key), presentedKey(r))
}

func (d *Daemon) logout(w http.ResponseWriter, r *http.Request, who admin) {
	ending := cmp.Or(who.login, d.currentLogin(r), &login{})
	// A full disk must not keep a browser logged in.
	_ = d.Home.Log.Note(audit.Intent{Action: "logout", Client: who.Name}, audit.Outcome{})
	err := d.removeLogin(ending.Cookie)
	d.setCookie(w, r, "", -time.Second)
	done(w, err)
}

// done answers a request that changes something.
func done(w http.ResponseWriter, err error) {
	if err != nil {
		fail(w, http.StatusConflict, err.Error())
		return
	}
	reply(w, map[string]bool{"ok": true})
}
