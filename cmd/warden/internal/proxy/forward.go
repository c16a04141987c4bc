package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/preset"
)

// newForwarder passes on requests with an absolute URL to hosts that no preset covers. Each has a connection, and so
// a record, of its own. Some programs, such as axios, send an https URL in this way and leave TLS to the proxy.
func (p *Proxy) newForwarder() *httputil.ReverseProxy {
	return &httputil.ReverseProxy{
		Rewrite: undoCleaning,
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, DialContext: p.dialPlain, DialTLSContext: p.dialTLS,
		},
		FlushInterval: -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			refusal, _ := errors.AsType[*preset.Refusal](err)
			refuse(w, cmp.Or(refusal, broker.UpstreamFailed.Refuse("%v", err)))
		},
	}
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

func (p *Proxy) dialPlain(ctx context.Context, _, address string) (net.Conn, error) {
	conn, refusal := p.dial(ctx, &url.URL{Host: strings.ToLower(address)})
	if refusal != nil {
		return nil, refusal
	}
	return conn, nil
}

func (p *Proxy) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	config, err := p.broker.TLSConfig((&url.URL{Host: address}).Hostname())
	if err != nil {
		return nil, err
	}
	conn, err := p.dialPlain(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return tls.Client(conn, config), nil
}
