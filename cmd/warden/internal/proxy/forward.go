package proxy

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/warden/warden/preset"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// forward passes on a request with an absolute URL to a host that no preset covers. Each has a tunnel, and so a
// record, of its own. Some programs, such as axios, send an https URL in this way and leave TLS to the proxy.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	port := cmp.Or(r.URL.Port(), defaultPorts[r.URL.Scheme])
	address := strings.ToLower(net.JoinHostPort(r.URL.Hostname(), port))
	cutShort := false
	p.tunnelTo(w, r, address, func(_ context.Context, conn net.Conn) { cutShort = p.forwardOver(conn, w, r) })
	if cutShort {
		panic(http.ErrAbortHandler) // This cuts the connection, so the program sees that the reply is not whole.
	}
}

// forwardOver reports whether the reply broke off. The reverse proxy says so with a panic, which must wait until the
// tunnel's outcome is in the log.
func (p *Proxy) forwardOver(conn net.Conn, w http.ResponseWriter, r *http.Request) (cutShort bool) {
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		refuse(w, preset.UpstreamFailed.Refuse("%v", err))
	}
	trust, err := p.broker.TLSConfig()
	if err != nil {
		fail(w, r, err)
		return false
	}
	defer func() { cutShort = recover() != nil }()
	forwarder := &httputil.ReverseProxy{
		Rewrite: undoCleaning,
		Transport: &http.Transport{
			DialContext:        func(context.Context, string, string) (net.Conn, error) { return conn, nil },
			TLSClientConfig:    trust,
			DisableKeepAlives:  true,
			DisableCompression: true,
		},
		FlushInterval: -1,
		ErrorHandler:  fail,
	}
	forwarder.ServeHTTP(w, r)
	return false
}

// undoCleaning puts back what a reverse proxy takes out of a request, since this one is the program's own.
func undoCleaning(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}
