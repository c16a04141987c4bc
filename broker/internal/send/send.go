// Package send makes the requests that a grant allows.
package send

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// Network is how upstreams are reached.
type Network struct {
	// Certificates, in PEM, are trusted beside the system's.
	Certificates []byte
	// Proxy and NoProxy take the place of the environment's, when Proxy is set.
	Proxy, NoProxy string
}

// Sender keeps connections between calls.
type Sender struct{ transport *http.Transport }

// New returns a Sender that uses network.
func New(network Network) *Sender {
	proxies := httpproxy.FromEnvironment()
	if network.Proxy != "" {
		proxies = &httpproxy.Config{HTTPSProxy: network.Proxy}
	}
	if network.NoProxy != "" {
		proxies.NoProxy = network.NoProxy
	}
	proxies.HTTPProxy = "" // plain HTTP is for loopback, and would show a proxy the credential
	choose := proxies.ProxyFunc()

	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if network.Certificates != nil {
		if config.RootCAs, _ = x509.SystemCertPool(); config.RootCAs == nil {
			config.RootCAs = x509.NewCertPool()
		}
		config.RootCAs.AppendCertsFromPEM(network.Certificates)
	}
	// Go's HTTP/2 client repeats any bodiless request, a DELETE too, when the server resets its stream.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &Sender{&http.Transport{
		Proxy:                  func(r *http.Request) (*url.URL, error) { return choose(r.URL) },
		DialContext:            dial,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    30 * time.Second,
		Protocols:              &protocols,
		MaxIdleConnsPerHost:    64,
		IdleConnTimeout:        50 * time.Second, // below the 60 s at which many servers hang up
		MaxResponseHeaderBytes: 256 << 10,
	}}
}

// Close drops the idle connections.
func (s *Sender) Close() { s.transport.CloseIdleConnections() }

// Response is a whole reply, with gzip undone. It is not yet scrubbed.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Failure is a call that got no whole reply. Its text is not yet scrubbed.
type Failure struct {
	Err error
	// Sent is set if the upstream may have acted on the request.
	Sent bool
	// Status is set if the reply had begun.
	Status int
}

// ErrTooLarge is a reply past the preset's limit.
var ErrTooLarge = errors.New("the response is too large")

// TLSConfig returns how to verify the server called name.
func (s *Sender) TLSConfig(name string) *tls.Config {
	return &tls.Config{ServerName: name, RootCAs: s.transport.TLSClientConfig.RootCAs, MinVersion: tls.VersionTLS12}
}

// Transport is for the requests that get an access token.
func (s *Sender) Transport() http.RoundTripper { return s.transport }

// Open sends request, and returns once the reply has begun. It follows no redirect.
func (s *Sender) Open(request *http.Request) (*http.Response, *Failure) {
	ctx := request.Context()
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := s.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	// An upgraded connection's body could not be scrubbed, and no longer ends with the request's context.
	if err == nil && response.StatusCode == http.StatusSwitchingProtocols {
		err = errors.Join(errors.New("the upstream switched protocols"), response.Body.Close())
	}
	if err != nil {
		failure := Broke(ctx, 0, err)
		failure.Sent = connected.Load()
		return nil, failure
	}
	return response, nil
}

// Broke describes a reply that did not come whole.
func Broke(ctx context.Context, status int, err error) *Failure {
	if cause := context.Cause(ctx); errors.Is(cause, context.Canceled) {
		err = errors.New("the call was cancelled")
	} else if cause != nil {
		err = cause
	}
	return &Failure{Err: err, Sent: true, Status: status}
}
