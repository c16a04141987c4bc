package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/preset"
)

// MaxConnections bounds the descriptors and memory that a command can make Warden hold. Further ones are refused.
const MaxConnections = 1024

// An Opener tells a program that its connection has been made, and returns Warden's end. After an error the program
// has gone.
type Opener func() (net.Conn, error)

// A Service answers a program's connection to address, and returns soon after ctx ends.
type Service func(ctx context.Context, address string, conn net.Conn)

// EndHere gives the connections to address to service. It must be called before any connection is served.
func (p *Proxy) EndHere(address string, service Service) { p.services[address] = service }

// Connect serves a program's connection to address, a host and port, until either side or ctx ends it. One to a
// preset's origin or a service ends here, and any other leads to its host.
//
// It calls open once there is something to talk to, and closes the result. Otherwise it returns why there is not.
func (p *Proxy) Connect(ctx context.Context, address string, open Opener) *preset.Refusal {
	p.serving.RLock()
	defer p.serving.RUnlock()
	return p.connect(ctx, address, open)
}

func (p *Proxy) answerConnect(w http.ResponseWriter, r *http.Request) {
	open := func() (net.Conn, error) { return accept(w) }
	if refusal := p.connect(r.Context(), strings.ToLower(r.Host), open); refusal != nil {
		refuse(w, r, refusal)
	}
}

func (p *Proxy) connect(ctx context.Context, address string, open Opener) *preset.Refusal {
	if !p.tryCount() {
		refusal := broker.RateLimited.Refuse("the command has %d connections open, which is the most", MaxConnections)
		p.broker.RejectAt(p.client, "tunnel", address, refusal)
		p.hint(refusal)
		return refusal
	}
	defer p.uncount()
	if origin := p.originAt(address); origin != nil {
		p.serveHere(ctx, &tunnel{origin: origin}, open)
		return nil
	}
	if service := p.services[address]; service != nil {
		if conn, err := open(); err == nil {
			defer conn.Close()
			service(ctx, address, conn)
		}
		return nil
	}
	isOpen := false
	refusal := p.tunnelTo(ctx, address, func(ctx context.Context, far net.Conn) {
		isOpen = true
		near, err := open()
		if err != nil {
			return
		}
		defer near.Close()
		stop := context.AfterFunc(ctx, func() { Reset(near) })
		defer stop()
		Splice(near, far)
		if ctx.Err() != nil { // The broker's closing of far can end Splice before that reset has run.
			Reset(near)
		}
	})
	if isOpen {
		return nil
	}
	return refusal
}

// tryCount reports whether there is room for one more connection, and if so counts it.
func (p *Proxy) tryCount() bool {
	select {
	case p.connections <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p *Proxy) uncount() { <-p.connections }

// originAt returns the served origin at address, or nil.
func (p *Proxy) originAt(address string) *url.URL {
	for _, scheme := range []string{"https", "http"} {
		origin := httpapi.OriginOf(&url.URL{Scheme: scheme, Host: address})
		if p.presets[origin] != nil {
			parsed, _ := url.Parse(origin) // It is a preset's, so it parses.
			return parsed
		}
	}
	return nil
}

// tunnelTo lets use have a connection to a host that no preset covers. It returns why the tunnel was not opened, in
// which case use was never called, or why Warden ended it.
func (p *Proxy) tunnelTo(ctx context.Context, address string, use func(context.Context, net.Conn)) *preset.Refusal {
	target := &url.URL{Host: address}
	checkIP, forbidden := p.hosts.decide(target, ownAddresses)
	tunnel := broker.Tunnel{Address: address, Forbidden: forbidden, CheckIP: checkIP, Use: use}
	result := p.broker.Tunnel(ctx, p.client, tunnel)
	p.warnOfNotes(result)
	if result.Refusal != nil && ctx.Err() == nil {
		p.hintAt(target, result.Refusal)
	}
	return result.Refusal
}

// hintAt tells the user why a tunnel failed, which its program often cannot.
func (p *Proxy) hintAt(target *url.URL, refusal *preset.Refusal) {
	switch {
	case refusal.Code == preset.UpstreamFailed && httpapi.IsLoopback(target.Hostname()):
		// Nothing listens there, and the program has been told just that.
	case refusal.Code == preset.UpstreamFailed:
		p.hint(fmt.Errorf("the command could not reach %s: %s", target.Host, refusal.Reason))
	case refusal.Code != broker.HostNotAllowed:
		p.hint(fmt.Errorf("the command's connections are refused: %s", refusal.Reason))
	case isWorthNaming(target.Hostname()):
		p.hint(fmt.Errorf("the command may not reach %s; --allow-host %[1]s would let it", target.Host))
	default:
		p.hint(fmt.Errorf("the command may not reach %s", target.Host))
	}
}

// serveHere serves the requests in a tunnel, and returns when it has been closed.
func (p *Proxy) serveHere(ctx context.Context, t *tunnel, open Opener) {
	conn, err := open()
	if err != nil {
		return
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t.Conn = &watched{Conn: conn, onClose: cancel}
	if t.origin != nil && t.origin.Scheme == "https" {
		p.opened.add(tls.Server(t, p.tlsConfigFor(t.origin.Hostname())))
	} else {
		p.opened.add(t)
	}
	<-ctx.Done()
}

func (p *Proxy) tlsConfigFor(host string) *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS12,
		NextProtos:                  []string{"http/1.1"},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return p.certificateFor(hello.ServerName, host)
		},
	}
}

// certificateFor refuses a client that asks for another name than the host to which it opened the tunnel.
func (p *Proxy) certificateFor(serverName, host string) (*tls.Certificate, error) {
	// A client sends no name when it connects to an address.
	if strings.EqualFold(serverName, host) || serverName == "" && net.ParseIP(host) != nil {
		return &p.authority.leaf, nil
	}
	refusal := preset.InvalidRequest.Refuse("the TLS name is not %s", preset.Loggable(host))
	p.broker.RejectAt(p.client, httpapi.ToolName, serverName, refusal)
	return nil, refusal
}
