package proxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	"github.com/warden/warden/preset"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

var errCutShort = errors.New("the reply broke off")

// forward passes on a request with an absolute URL to a host that no preset covers. Each has a tunnel, and so a
// record, of its own. Some programs, such as axios, send an https URL in this way and leave TLS to the proxy.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	port := cmp.Or(r.URL.Port(), defaultPorts[r.URL.Scheme])
	address := strings.ToLower(net.JoinHostPort(r.URL.Hostname(), port))
	var err error
	answered := false
	refusal := p.tunnelTo(r.Context(), address, func(ctx context.Context, conn net.Conn) {
		stopWatching := interruptAfter(ctx, w)
		defer stopWatching()
		err = p.forwardOver(conn, pacedReply{w}, withPacedBody(r))
		answered = err == nil
	})
	switch {
	case answered:
	case errors.Is(err, errCutShort):
		panic(http.ErrAbortHandler) // This cuts the connection, so the program sees that the reply is not whole.
	case refusal != nil:
		refuse(w, r, refusal)
	default:
		refuse(w, r, preset.UpstreamFailed.Refuse("%v", err))
	}
}

// interruptAfter wakes a read or a write that waits on a stalled program, once ctx ends. After stop has returned, it
// no longer touches the connection.
func interruptAfter(ctx context.Context, w http.ResponseWriter) (stop func()) {
	interrupted := make(chan struct{})
	stopWatching := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(time.Now()) // These fail only on a connection that is closed already.
		_ = control.SetReadDeadline(time.Now())
	})
	return func() {
		if !stopWatching() {
			<-interrupted
		}
	}
}

// forwardOver sends r over conn, and writes the reply to w. After any error but errCutShort, nothing has been written.
func (p *Proxy) forwardOver(conn net.Conn, w http.ResponseWriter, r *http.Request) (failure error) {
	trust, err := p.broker.TLSConfig()
	if err != nil {
		return err
	}
	// The reverse proxy panics when a reply breaks off. That must wait until the tunnel's outcome is in the log.
	defer func() {
		if recover() != nil {
			failure = errCutShort
		}
	}()
	forwarder := &httputil.ReverseProxy{
		Rewrite: undoCleaning,
		Transport: &http.Transport{
			DialContext:        func(context.Context, string, string) (net.Conn, error) { return conn, nil },
			TLSClientConfig:    trust,
			DisableKeepAlives:  true,
			DisableCompression: true,
		},
		ModifyResponse: func(*http.Response) error {
			// To keep a connection, net/http would throw part of an upload away as soon as the reply begins.
			if r.ContentLength != 0 {
				w.Header().Set("Connection", "close")
			}
			return nil
		},
		FlushInterval: -1,
		ErrorHandler:  func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
		ErrorLog:      log.New(io.Discard, "", 0), // The terminal is the command's, and it sees the failure itself.
	}
	forwarder.ServeHTTP(w, r)
	return failure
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
