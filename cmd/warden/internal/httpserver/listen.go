// Package httpserver is the daemon's place on the network: its listener, the URLs that lead to it, and its shutdown.
package httpserver

import (
	"crypto/tls"
	"errors"
	"net"

	"golang.org/x/net/netutil"
)

const maxConnections = 1024

// ErrCleartext is Listen's refusal to let keys cross a network unencrypted.
var ErrCleartext = errors.New("off loopback, keys would cross the network in the clear")

// Endpoint is where and how to listen.
type Endpoint struct {
	Address *net.TCPAddr
	// Certificate is nil for plain HTTP.
	Certificate *tls.Certificate
	// BehindProxy says that a proxy or a private network protects plain HTTP off loopback.
	BehindProxy bool
}

// Listen returns a listener, which the caller must serve or close, and the URL of the address that it got.
func (e Endpoint) Listen() (listener net.Listener, url string, err error) {
	isProtected := e.Address.IP.IsLoopback() || e.Certificate != nil || e.BehindProxy
	if !isProtected {
		return nil, "", ErrCleartext
	}
	tcp, err := net.ListenTCP("tcp", e.Address)
	if err != nil {
		return nil, "", err
	}
	limited := netutil.LimitListener(tcp, maxConnections)
	if e.Certificate == nil {
		return limited, "http://" + tcp.Addr().String(), nil
	}
	config := &tls.Config{Certificates: []tls.Certificate{*e.Certificate}, MinVersion: tls.VersionTLS12}
	return tls.NewListener(limited, config), "https://" + tcp.Addr().String(), nil
}
