package send

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"golang.org/x/net/proxy"
)

const dialPatience = 30 * time.Second

// Dial opens a plain connection to address, through the proxy if there is one.
// check sees each IP address just before it is dialled, so no name can lead round it.
func (s *Sender) Dial(ctx context.Context, address string, check func(netip.Addr) error) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	target := &url.URL{Scheme: "https", Host: address}
	if ip, err := netip.ParseAddr(target.Hostname()); err == nil {
		if err := check(ip); err != nil {
			return nil, err
		}
	}
	via, err := s.transport.Proxy(&http.Request{URL: target})
	switch {
	case err != nil:
		return nil, err
	case via == nil:
		dialer := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
			at, _ := netip.ParseAddrPort(resolved) // check refuses the zero address
			return check(at.Addr())
		}}
		return dialer.DialContext(ctx, "tcp", address)
	case via.Scheme == "http" || via.Scheme == "https":
		return s.connect(ctx, via, address)
	}
	socks, err := proxy.FromURL(via, proxy.Direct)
	if dialer, ok := socks.(proxy.ContextDialer); ok && err == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	return nil, fmt.Errorf("a %s proxy cannot be used", via.Scheme)
}

func (s *Sender) connect(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	port := via.Port()
	if port == "" {
		port = via.Scheme
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), port))
	if err != nil {
		return nil, err
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, s.TLSConfig(via.Hostname()))
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	var response *http.Response
	if err = request.Write(conn); err == nil {
		response, err = http.ReadResponse(reader, request) //nolint:bodyclose // its body is the connection
	}
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered %d", response.StatusCode)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return readAhead{conn, reader}, nil
}

// readAhead keeps what a server that speaks first has sent right behind the proxy's answer.
type readAhead struct {
	net.Conn
	reader *bufio.Reader
}

func (c readAhead) Read(p []byte) (int, error) { return c.reader.Read(p) }
