// Package proxy is the front door of `warden run`: an HTTP proxy that takes a
// preset's origins through the pipeline, and tunnels all others untouched.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/cmd/warden/internal/pace"
	"github.com/warden/warden/preset"
)

// Proxy serves one run.
type Proxy struct {
	// User is what the run's command must show. Nobody else on the machine knows it.
	User *url.Userinfo

	broker    *broker.Broker
	client    broker.Client
	presets   map[string][]string // by origin
	hosts     *Hosts
	authority authority
	server    *http.Server
	opened    *openedTunnels
	forward   *httputil.ReverseProxy
	busy      sync.WaitGroup
	// room has a token for each request that is being relayed.
	room chan struct{}
}

// maxRelayed bounds the memory of the streams' buffers. Further requests wait their turn.
const maxRelayed = 256

// New returns a proxy for the presets of each origin. Its calls are cancelled when ctx ends.
func New(ctx context.Context, b *broker.Broker, client broker.Client, presets map[string][]string, hosts *Hosts) (*Proxy, error) {
	p := &Proxy{User: url.UserPassword("warden", rand.Text()), broker: b, client: client, presets: presets, hosts: hosts, opened: newOpenedTunnels()}
	p.room = make(chan struct{}, maxRelayed)
	var names []string
	for origin := range presets {
		if u, err := url.Parse(origin); err == nil && u.Scheme == "https" {
			names = append(names, u.Hostname())
		}
	}
	var err error
	p.authority, err = newAuthority(names)
	p.forward = p.newForwarder()
	p.server = &http.Server{
		Handler: p, ReadHeaderTimeout: time.Minute, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 128 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secure, ok := conn.(*tls.Conn); ok {
				conn = secure.NetConn()
			}
			return context.WithValue(ctx, connKey{}, conn)
		},
	}
	return p, err
}

type connKey struct{}

// Authority returns, in PEM, the certificate that the command must trust.
func (p *Proxy) Authority() []byte { return p.authority.pem }

// Serve answers on listener until Close.
func (p *Proxy) Serve(listener net.Listener) {
	for _, l := range []net.Listener{listener, p.opened} {
		go p.server.Serve(l) //nolint:errcheck // it ends at Close
	}
}

// Close returns once each call has logged its outcome.
func (p *Proxy) Close() {
	_ = p.server.Close()
	p.busy.Wait()
}

// Authorization returns the header's value for user.
func Authorization(user *url.Userinfo) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.String()))
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if t, ok := r.Context().Value(connKey{}).(*tunnel); ok {
		r.URL.Scheme, r.URL.Host = t.origin.Scheme, cmp.Or(r.URL.Host, r.Host)
		p.relay(w, r, t.origin.String())
		return
	}
	switch {
	case subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(Authorization(p.User))) != 1:
		w.Header().Set("Proxy-Authenticate", `Basic realm="warden"`)
		http.Error(w, "warden: this proxy serves one command only", http.StatusProxyAuthRequired)
	case r.Method == http.MethodConnect:
		p.connect(w, r)
	case p.presets[preset.OriginOf(r.URL)] != nil:
		p.relay(w, r, preset.OriginOf(r.URL))
	case r.URL.Scheme == "http" || r.URL.Scheme == "https":
		p.forward.ServeHTTP(w, r)
	default:
		p.reject(w, r.Host, preset.InvalidRequest.Refuse("this is a proxy; use CONNECT, or an absolute URL"))
	}
}

func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, origin string) {
	if preset.OriginOf(r.URL) != origin || r.Method == http.MethodConnect {
		p.reject(w, r.Host, preset.InvalidRequest.Refuse("Host must be the one that the tunnel was opened to, %s", origin))
		return
	}
	p.busy.Add(1)
	defer p.busy.Done()
	select {
	case p.room <- struct{}{}:
		defer func() { <-p.room }()
	case <-r.Context().Done():
		return
	}
	defer pace.Call()()
	// Without this, net/http would throw part of an upload away as soon as the reply begins.
	_ = http.NewResponseController(w).EnableFullDuplex()
	reply := &statusRecorder{ResponseWriter: w}
	refusal, begun := p.broker.Relay(p.client, p.presets[origin], reply, r)
	if refusal != nil && begun {
		panic(http.ErrAbortHandler) // This cuts the connection, so the program sees that the reply is not whole.
	}
	if refusal != nil {
		refuse(reply, refusal)
	}
	if r.ContentLength != 0 && reply.status >= http.StatusMultipleChoices {
		drain(w, r.Body)
	}
}

func (p *Proxy) reject(w http.ResponseWriter, host string, refusal *preset.Refusal) {
	p.broker.RejectRelay(p.client, host, refusal)
	refuse(w, refusal)
}

// refuse answers in plain text, which git shows to its user.
func refuse(w http.ResponseWriter, refusal *preset.Refusal) {
	status := http.StatusForbidden
	if refusal.Code == broker.UpstreamFailed {
		status = http.StatusBadGateway
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute)) // an idle timeout may have ended it
	w.Header().Set("Connection", "close")
	w.Header().Set("Warden-Code", string(refusal.Code))
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	text := "warden: " + refusal.Error() + "\n"
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // The program has gone.
}

func (p *Proxy) connect(w http.ResponseWriter, r *http.Request) {
	target := &url.URL{Host: strings.ToLower(r.Host)}
	for _, target.Scheme = range []string{"https", "http"} {
		if origin := preset.OriginOf(target); p.presets[origin] != nil {
			p.intercept(w, origin)
			return
		}
	}
	far, refusal := p.dial(r.Context(), target)
	if refusal != nil {
		refuse(w, refusal)
		return
	}
	defer far.Close()
	if near, err := accept(w); err == nil {
		defer near.Close()
		Splice(near, far)
	}
}

func (p *Proxy) dial(ctx context.Context, target *url.URL) (net.Conn, *preset.Refusal) {
	check, forbidden := p.hosts.decide(target, ownAddresses)
	return p.broker.Tunnel(ctx, p.client, target.Host, forbidden, check)
}

// intercept ends the tunnel here, and serves the requests within it.
func (p *Proxy) intercept(w http.ResponseWriter, origin string) {
	t, err := accept(w)
	if err != nil {
		return
	}
	if t.origin, _ = url.Parse(origin); t.origin.Scheme == "http" {
		p.opened.add(t)
		return
	}
	p.opened.add(tls.Server(t, &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			host := t.origin.Hostname()
			if strings.EqualFold(hello.ServerName, host) || hello.ServerName == "" && net.ParseIP(host) != nil {
				return &p.authority.leaf, nil
			}
			refusal := preset.InvalidRequest.Refuse("the TLS name is not %s", host)
			p.broker.RejectRelay(p.client, hello.ServerName, refusal)
			return nil, refusal
		},
	}))
}
