package daemon

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"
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
	mu       sync.Mutex
	sessions []home.Session
	read     time.Time
}

func (d *Daemon) session(r *http.Request) *home.Session {
	cookies := r.CookiesNamed(d.cookieName()) // another port can set one of the same name
	if len(cookies) == 0 {
		return nil
	}
	c := &d.sessions
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > 2*time.Second {
		c.sessions, _ = d.Home.Sessions() // then nobody is logged in
		c.read = time.Now()
	}
	for _, cookie := range cookies {
		hash := home.HashToken(cookie.Value)
		if i := slices.IndexFunc(c.sessions, func(s home.Session) bool { return s.Cookie == hash }); i >= 0 {
			return new(c.sessions[i])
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
	defer d.sessions.mu.Unlock()
	d.sessions.read = time.Time{}
	return err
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
