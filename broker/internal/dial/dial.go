// Package dial opens connections to upstreams, through the user's proxy if there is one.
package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"
)

const patience = 30 * time.Second

// Network is how upstreams are reached.
type Network struct {
	// Certificates, in PEM, are trusted beside the system's.
	Certificates []byte
	// Proxy and NoProxy take the place of the environment's, if they are set.
	Proxy, NoProxy string
}

// Dialer is safe for concurrent use.
type Dialer struct {
	// roots is nil if only the system's are trusted.
	roots       *x509.CertPool
	chooseProxy func(*url.URL) (*url.URL, error)
}

// New returns a Dialer that uses network.
func New(network Network) *Dialer {
	proxies := httpproxy.FromEnvironment()
	if network.Proxy != "" {
		proxies = &httpproxy.Config{HTTPSProxy: network.Proxy}
	}
	if network.NoProxy != "" {
		proxies.NoProxy = network.NoProxy
	}
	d := &Dialer{chooseProxy: proxies.ProxyFunc()}
	if network.Certificates != nil {
		var err error
		if d.roots, err = x509.SystemCertPool(); err != nil {
			d.roots = x509.NewCertPool()
		}
		d.roots.AppendCertsFromPEM(network.Certificates)
	}
	return d
}

// TLSConfig returns a new configuration that trusts what the user does.
func (d *Dialer) TLSConfig() *tls.Config {
	return &tls.Config{RootCAs: d.roots, MinVersion: tls.VersionTLS12}
}

// Dial connects to a host and port. The loopback is never reached through a proxy, which would then see credentials
// that are sent there in plain text.
func (d *Dialer) Dial(ctx context.Context, address string) (net.Conn, error) {
	return d.DialChecked(ctx, address, func(netip.Addr) error { return nil })
}

// DialChecked is Dial, but check sees each IP address just before it is dialled, so no name can lead round it. A name
// that goes to a proxy is resolved there, and is not checked.
func (d *Dialer) DialChecked(ctx context.Context, address string, check func(netip.Addr) error) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	target := &url.URL{Scheme: "https", Host: address}
	if ip, err := netip.ParseAddr(target.Hostname()); err == nil {
		if err := check(ip); err != nil {
			return nil, err
		}
	}
	via, err := d.chooseProxy(target)
	if err != nil {
		return nil, err
	}
	if via != nil {
		return d.dialThrough(ctx, via, address)
	}
	direct := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		at, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		return check(at.Addr())
	}}
	return direct.DialContext(ctx, "tcp", address)
}
