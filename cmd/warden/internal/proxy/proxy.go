// Package proxy is the front door of `warden run`: an HTTP proxy that takes a preset's origins through the pipeline,
// and tunnels all others untouched.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/preset"
)

// maxRelayed bounds the memory of the streams' buffers. Further requests wait their turn.
const maxRelayed = 256

// Config is what one run's proxy serves.
type Config struct {
	Broker *broker.Broker
	Client broker.Client
	// Presets are the names of those that are served, by origin.
	Presets map[string][]string
	Hosts   *Hosts
	// ServiceHosts are the further names that the run's certificate must have, for services that answer in TLS.
	ServiceHosts []string
	// SpoolDir is where a large upload waits for a person. The command must not be able to write there.
	SpoolDir string
	Warn     func(error)
	// Hint tells the user why a connection or call was refused. It gets the same text again for each try.
	Hint func(error)
}

// Proxy serves one run.
type Proxy struct {
	// User is what the run's command must show. Nobody else on the machine knows it.
	User *url.Userinfo

	broker   *broker.Broker
	client   broker.Client
	presets  map[string][]string
	hosts    *Hosts
	spoolDir string
	warn     func(error)
	hint     func(error)

	// services answer at the addresses of presets that are not for HTTP.
	services map[string]Service

	authority authority
	server    *http.Server
	opened    *openedTunnels
	// endCalls cancels every request.
	endCalls context.CancelFunc
	// serving is held for reading by each request until it has logged its outcome.
	serving sync.RWMutex
	// connections has a token for each connection to a host.
	connections chan struct{}
	// room has a token for each request that is being relayed.
	room chan struct{}
	// turns has a token for each turn that is taken.
	turns chan struct{}
}

// connKey finds a request's own connection in its context.
type connKey struct{}

// New returns a proxy, which the caller must close. Its calls are cancelled when ctx ends.
func New(ctx context.Context, config Config) (*Proxy, error) {
	hostNames := slices.Clone(config.ServiceHosts)
	for origin := range config.Presets {
		if u, err := url.Parse(origin); err == nil && u.Scheme == "https" {
			hostNames = append(hostNames, u.Hostname())
		}
	}
	authority, err := newAuthority(hostNames)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	p := &Proxy{
		User:        url.UserPassword("warden", rand.Text()),
		broker:      config.Broker,
		client:      config.Client,
		presets:     config.Presets,
		hosts:       config.Hosts,
		spoolDir:    config.SpoolDir,
		warn:        config.Warn,
		hint:        config.Hint,
		connections: make(chan struct{}, MaxConnections),
		services:    map[string]Service{},
		authority:   authority,
		opened:      newOpenedTunnels(),
		endCalls:    cancel,
		room:        make(chan struct{}, maxRelayed),
		turns:       make(chan struct{}, maxTurns),
	}
	p.server = &http.Server{
		Handler:           p,
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       5 * time.Minute,
		MaxHeaderBytes:    128 << 10,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext:       withConn,
		ErrorLog:          log.New(io.Discard, "", 0), // The terminal is the command's, and it sees a failure itself.
	}
	go p.server.Serve(p.opened) //nolint:errcheck // It ends at Close.
	return p, nil
}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

// Authority returns, in PEM, the certificate that the command must trust.
func (p *Proxy) Authority() []byte { return p.authority.pem }

// Certificate returns the one certificate that the authority has signed.
func (p *Proxy) Certificate() *tls.Certificate { return &p.authority.leaf }

// Serve answers as an HTTP proxy on listener, until Close.
func (p *Proxy) Serve(listener net.Listener) {
	go p.server.Serve(limit(listener)) //nolint:errcheck // It ends at Close.
}

// Close returns once each call and tunnel has logged its outcome.
func (p *Proxy) Close() {
	p.endCalls()
	_ = p.server.Close() // Nothing more can be done for a listener that will not close.
	p.serving.Lock()
	defer p.serving.Unlock()
}

// Authorization returns the value of Proxy-Authorization for user.
func Authorization(user *url.Userinfo) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.String()))
}

// ServeHTTP answers a request to the proxy, or one within a tunnel that ends here.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.serving.RLock()
	defer p.serving.RUnlock()
	if t, isWithinTunnel := r.Context().Value(connKey{}).(*tunnel); isWithinTunnel {
		if t.refusal != nil {
			refuse(w, r, t.refusal)
			drain(w, r.Body)
			return
		}
		r.URL.Scheme = t.origin.Scheme
		r.URL.Host = cmp.Or(r.URL.Host, r.Host)
		p.relay(w, r, p.settleOrigin(r, t.origin))
		return
	}
	shown := r.Header.Get("Proxy-Authorization")
	switch {
	case subtle.ConstantTimeCompare([]byte(shown), []byte(Authorization(p.User))) != 1:
		w.Header().Set("Proxy-Authenticate", `Basic realm="warden"`)
		http.Error(w, "warden: this proxy serves one command only", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		p.answerConnect(w, r)
	case p.presets[httpapi.OriginOf(r.URL)] != nil:
		p.relay(w, r, httpapi.OriginOf(r.URL))
	case r.URL.Scheme == "http" || r.URL.Scheme == "https":
		p.forward(w, r)
	default:
		p.reject(w, r, preset.InvalidRequest.Refuse("this is a proxy; use CONNECT, or an absolute URL"))
	}
}
