// Package daemon is the HTTP door: MCP for agents that hold a key, and a page for the person.
package daemon

import (
	"context"
	"net/http"
	"net/url"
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

	// failures paces the answers to wrong keys, and the warnings that a stranger can bring about.
	failures *rate.Limiter
	logins   loginCache
	presence presence
}

// Handler returns all the routes. Its calls are cancelled when ctx ends.
func (d *Daemon) Handler(ctx context.Context) http.Handler {
	d.failures = rate.NewLimiter(rate.Every(10*time.Second), 10)
	// The logins are read now, so that they are known for Lock if the store fails later.
	go d.readLogins() //nolint:errcheck // Each request reads them again.
	mux := http.NewServeMux()

	tools := d.forAgent(d.newMCPHandler(ctx))
	mux.Handle("/mcp", tools)
	mux.Handle("/mcp/{$}", tools)

	// These are public.
	mux.Handle("GET /api/health", constant("status", "ok"))
	mux.Handle("GET /api/version", constant("version", d.Version))
	mux.Handle("/.well-known/", http.NotFoundHandler()) // This tells mcp-remote that there is no OAuth.
	mux.HandleFunc("GET /static/{file}", serveStatic)
	mux.HandleFunc("GET /login", d.loginView)

	// These check for an admin themselves.
	mux.HandleFunc("POST /login", d.login)
	mux.HandleFunc("POST /api/auth/login", d.login)
	mux.HandleFunc("GET /{$}", d.shellForLock)
	mux.HandleFunc("POST /api/lock", d.lockHome)

	mux.Handle("POST /api/auth/logout", d.forAdmin(d.logout))
	mux.Handle("GET /api/audit", d.forAdmin(d.auditAPI))
	mux.Handle("POST /api/approvals/{id}", d.forAdmin(d.answer))
	mux.Handle("GET /api/view/approvals", d.forAdmin(d.approvalsView))
	mux.Handle("GET /api/view/request", d.forAdmin(d.requestView))
	mux.Handle("GET /api/view/audit", d.forAdmin(d.auditView))
	mux.Handle("GET /api/view/presets", d.forAdmin(d.presetsView))
	mux.Handle("GET /api/view/secrets", d.forAdmin(d.secretsView))
	mux.Handle("/", d.forAdmin(noSuchRoute))
	return d.guard(mux)
}

// Close tells the home's servers that nobody is at the page any more.
func (d *Daemon) Close() { d.presence.leave() }

// constant answers with a JSON object of one member.
func constant(name, value string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { reply(w, map[string]string{name: value}) }
}

func noSuchRoute(w http.ResponseWriter, _ *http.Request, _ admin) {
	fail(w, http.StatusNotFound, "no such route")
}

// reply answers with value as JSON.
func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	// This fails only if the client has gone.
	_ = json.MarshalWrite(w, value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// fail answers with an error as JSON.
func fail(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	reply(w, map[string]string{"error": message})
}
