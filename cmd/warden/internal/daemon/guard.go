package daemon

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
)

// securityHeaders keep other sites from framing, embedding or reading a reply, and a browser from storing one.
var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
		"img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Content-Type-Options":       "nosniff",
	"Referrer-Policy":              "same-origin",
	"Cache-Control":                "no-store",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
}

// guard stands before every route, the public ones too. It refuses a request that another site made a browser send.
func (d *Daemon) guard(next http.Handler) http.Handler {
	crossSite := http.NewCrossOriginProtection()
	for _, u := range d.PublicURLs {
		_ = crossSite.AddTrustedOrigin(originOf(u)) // It has been parsed already.
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		// A good key takes this header away again. Without it, a stranger could hold every connection.
		w.Header().Set("Connection", "close")
		switch {
		case !d.knowsHost(r):
			fail(w, http.StatusForbidden, "unknown Host; the user can name it with --public-url")
		case !d.knowsOrigin(r) || crossSite.Check(r) != nil:
			fail(w, http.StatusForbidden, "a request from another site is refused")
		default:
			next.ServeHTTP(deadlinePerWrite{w}, r)
		}
	})
}

// knowsHost stops DNS rebinding. The port does not count, since a container can map it.
func (d *Daemon) knowsHost(r *http.Request) bool {
	host := url.URL{Host: r.Host}
	name := strings.ToLower(host.Hostname())
	if name == "localhost" || isOwnAddress(name, r) {
		return true
	}
	return slices.ContainsFunc(d.PublicURLs, func(u *url.URL) bool { return u.Hostname() == name })
}

// isOwnAddress reports whether name is a loopback address, or the one that r was sent to.
func isOwnAddress(name string, r *http.Request) bool {
	ip, err := netip.ParseAddr(name)
	if err != nil {
		return false
	}
	if ip.IsLoopback() {
		return true
	}
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return isTCP && ip == local.AddrPort().Addr().Unmap()
}

// knowsOrigin minds the port, since an agent's dev server on this host is another site.
func (d *Daemon) knowsOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	switch {
	case origin == "", origin == "https://"+r.Host:
		return true
	case origin == "http://"+r.Host && r.TLS == nil:
		return true
	default:
		return slices.ContainsFunc(d.PublicURLs, func(u *url.URL) bool { return origin == originOf(u) })
	}
}

func originOf(u *url.URL) string { return u.Scheme + "://" + u.Host }

// deadlinePerWrite gives each write a deadline. One for the whole reply would cut a call that waits for a person.
type deadlinePerWrite struct{ http.ResponseWriter }

func (w deadlinePerWrite) Write(p []byte) (int, error) {
	// Setting a deadline fails only on a dead connection, which the write reports.
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(TransferTime))
	n, err := w.ResponseWriter.Write(p)
	_ = control.SetWriteDeadline(time.Time{})
	return n, err
}

func (w deadlinePerWrite) Unwrap() http.ResponseWriter { return w.ResponseWriter }
