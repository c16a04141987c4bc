package daemon

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
)

const (
	sessionLife = 30 * 24 * time.Hour
	// A browser sends its cookie to every port of a host, an agent's dev server
	// included. So the page also sends this token, from its own origin's storage.
	tokenHeader = "X-Warden-Token"
)

// cookieName differs by home, so that two daemons on one host do not log each other out.
func (d *Daemon) cookieName() string { return "warden_" + home.HashToken(d.Home.Dir)[:8] }

// sessionCache spares each poll a read of the store.
type sessionCache struct {
	mu   sync.Mutex
	err  error
	read time.Time
	// known is the last list that could be read. Lock uses it without waiting for mu.
	known atomic.Pointer[[]home.Session]
}

// readSessions brings the known sessions up to date. After an error they are good for Lock alone.
func (d *Daemon) readSessions() error {
	c := &d.sessions
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > 2*time.Second {
		var sessions []home.Session
		sessions, c.err = d.Home.Sessions()
		c.read = time.Now()
		if c.err == nil {
			c.known.Store(&sessions)
		}
	}
	return c.err
}

func (d *Daemon) hasCookie(r *http.Request) bool { return len(r.CookiesNamed(d.cookieName())) > 0 }

// session returns the login that r's cookie names, or nil if there is none or the store cannot say.
func (d *Daemon) session(r *http.Request) *home.Session {
	if !d.hasCookie(r) || d.readSessions() != nil {
		return nil
	}
	return d.knownSession(r)
}

// knownSession is session without a look at the store.
func (d *Daemon) knownSession(r *http.Request) *home.Session {
	known := d.sessions.known.Load()
	if known == nil {
		return nil
	}
	for _, cookie := range r.CookiesNamed(d.cookieName()) { // another port can set one of the same name
		hash := home.HashToken(cookie.Value)
		for _, session := range *known {
			if session.Cookie == hash && time.Now().Before(session.Expires) {
				return &session
			}
		}
	}
	return nil
}

func (d *Daemon) changeSessions(who holder, action string, change func([]home.Session) []home.Session) error {
	unlogged := d.Home.Log.Note(audit.Intent{Action: action, Client: who.Name}, audit.Outcome{})
	if unlogged != nil && action == "login" {
		return unlogged
	}
	err := d.Home.UpdateSessions(change)
	d.sessions.mu.Lock()
	d.sessions.read = time.Time{}
	d.sessions.mu.Unlock()
	return cmp.Or(err, d.readSessions())
}

func (d *Daemon) setCookie(w http.ResponseWriter, r *http.Request, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure wherever there is TLS; loopback has none
		Name: d.cookieName(), Value: value, Path: "/", MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://") || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// login takes the key as a header, as JSON or as a form.
func (d *Daemon) login(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxAdminBody)
	var body struct {
		Key string `json:"key"`
	}
	if body.Key = r.PostFormValue("key"); body.Key == "" {
		_ = json.UnmarshalRead(r.Body, &body) // then there is no key
	}
	who, ok := d.identifyAdmin(w, r, home.HashToken(cmp.Or(strings.TrimSpace(body.Key), presentedKey(r))))
	if !ok {
		return
	}
	cookie, token := home.NewToken(), home.NewToken()
	session := home.Session{Cookie: home.HashToken(cookie), Token: home.HashToken(token), Key: who.hash, Expires: time.Now().Add(sessionLife)}
	if err := d.changeSessions(who, "login", func(all []home.Session) []home.Session { return append(all, session) }); err != nil {
		fail(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	d.setCookie(w, r, cookie, sessionLife)
	reply(w, map[string]string{"token": token})
}

func (d *Daemon) logout(w http.ResponseWriter, r *http.Request, who admin) {
	ending := cmp.Or(who.session, d.session(r), &home.Session{})
	err := d.changeSessions(who.holder, "logout", func(all []home.Session) []home.Session {
		return slices.DeleteFunc(all, func(s home.Session) bool { return s.Cookie == ending.Cookie })
	})
	d.setCookie(w, r, "", -time.Second)
	done(w, err)
}

func done(w http.ResponseWriter, err error) {
	if err != nil {
		fail(w, http.StatusConflict, err.Error())
	} else {
		reply(w, map[string]bool{"ok": true})
	}
}
