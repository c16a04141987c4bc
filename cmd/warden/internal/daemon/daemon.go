// Package daemon is the HTTP front door: MCP for agents that hold a key, and a page for the person.
package daemon

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/time/rate"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
)

// Daemon serves one home. Set its fields before Handler.
type Daemon struct {
	Home   *home.Home
	Broker *broker.Broker
	// Client is what every key's client starts from.
	Client broker.Client
	// PublicURLs are the further names by which it is reached.
	PublicURLs []*url.URL
	Version    string
	Warn       func(error)

	failures *rate.Limiter
	sessions sessionCache
	presence presence
	calls    callsInFlight
}

// Handler returns all the routes. Its calls are cancelled when ctx ends.
func (d *Daemon) Handler(ctx context.Context) http.Handler {
	d.failures = rate.NewLimiter(rate.Every(10*time.Second), 10)
	go d.readSessions() //nolint:errcheck // so that the logins are known for Lock if the store fails later
	mux := http.NewServeMux()
	tools := d.forAgent(d.mcpHandler(ctx))
	mux.Handle("/mcp", tools)
	mux.Handle("/mcp/{$}", tools)
	mux.HandleFunc("GET /api/health", func(w http.ResponseWriter, _ *http.Request) { reply(w, map[string]string{"status": "ok"}) })
	mux.HandleFunc("GET /api/version", func(w http.ResponseWriter, _ *http.Request) { reply(w, map[string]string{"version": d.Version}) })
	mux.Handle("/.well-known/", http.NotFoundHandler()) // which tells mcp-remote that there is no OAuth

	mux.Handle("GET /static/{file}", staticFiles())
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, _ *http.Request) { d.render(w, "login", nil) })
	mux.HandleFunc("POST /login", d.login)
	mux.HandleFunc("POST /api/auth/login", d.login)
	mux.HandleFunc("GET /{$}", d.shellForLock)
	mux.HandleFunc("POST /api/lock", d.lockHome)
	for pattern, handle := range map[string]adminHandler{
		"POST /api/auth/logout":    d.logout,
		"GET /api/audit":           d.auditAPI,
		"POST /api/approvals/{id}": d.answer,
		"GET /api/view/approvals":  d.approvalsView,
		"GET /api/view/request":    d.requestView,
		"GET /api/view/audit":      d.auditView,
		"GET /api/view/presets":    d.presetsView,
		"GET /api/view/secrets":    d.secretsView,
		"/":                        func(w http.ResponseWriter, _ *http.Request, _ admin) { fail(w, http.StatusNotFound, "no such route") },
	} {
		mux.Handle(pattern, d.forAdmin(handle))
	}
	return d.guard(mux)
}

// Close tells the home's servers that nobody is at the page any more.
func (d *Daemon) Close() { d.presence.leave() }

const policyHeader = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// guard stands before every route, the public ones too.
func (d *Daemon) guard(next http.Handler) http.Handler {
	crossSite := http.NewCrossOriginProtection()
	for _, u := range d.PublicURLs {
		_ = crossSite.AddTrustedOrigin(u.Scheme + "://" + u.Host) // it parsed already
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policyHeader, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin",
			"Cache-Control": "no-store", "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
			"Connection": "close", // until a key is shown, so that a stranger cannot sit on every connection
		} {
			w.Header().Set(name, value)
		}
		switch {
		case !d.knowsHost(r):
			fail(w, http.StatusForbidden, "unknown Host; the user can name it with --public-url")
		case !d.knowsOrigin(r) || crossSite.Check(r) != nil:
			fail(w, http.StatusForbidden, "a request from another site is refused")
		default:
			next.ServeHTTP(impatient{w}, r)
		}
	})
}

// knowsHost stops DNS rebinding. The port does not count, since a container can map it.
func (d *Daemon) knowsHost(r *http.Request) bool {
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if ip, err := netip.ParseAddr(name); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if ip.IsLoopback() || local != nil && ip == local.AddrPort().Addr().Unmap() {
			return true
		}
	}
	return name == "localhost" || slices.ContainsFunc(d.PublicURLs, func(u *url.URL) bool { return u.Hostname() == name })
}

// knowsOrigin minds the port, since an agent's dev server on this host is another site.
func (d *Daemon) knowsOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin == "" || origin == "https://"+r.Host || r.TLS == nil && origin == "http://"+r.Host ||
		slices.ContainsFunc(d.PublicURLs, func(u *url.URL) bool { return origin == u.Scheme+"://"+u.Host })
}

// impatient gives each write a deadline. One for the whole reply would cut a call that waits for a person.
type impatient struct{ http.ResponseWriter }

func (w impatient) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(time.Minute))
	defer http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Time{}) //nolint:errcheck // the write reports a dead connection
	return w.ResponseWriter.Write(p)
}

func (w impatient) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // the client has gone
}

func fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	reply(w, map[string]string{"error": message})
}
