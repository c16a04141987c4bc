package dial

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func (d *Dialer) dialThrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	if via.Scheme == "http" || via.Scheme == "https" {
		return d.connect(ctx, via, address)
	}
	var toProxy keepingDialer
	socks, err := proxy.FromURL(via, &toProxy)
	dialer, ok := socks.(proxy.ContextDialer)
	if err != nil || !ok {
		return nil, fmt.Errorf("a %s proxy cannot be used", via.Scheme)
	}
	if _, err := dialer.DialContext(ctx, "tcp", address); err != nil {
		return nil, err
	}
	return toProxy.conn, nil
}

// A keepingDialer keeps the connection that it makes. SOCKS returns it in a wrapper that cannot be half closed.
type keepingDialer struct {
	net.Dialer
	conn net.Conn
}

func (d *keepingDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	var err error
	d.conn, err = d.Dialer.DialContext(ctx, network, address)
	return d.conn, err
}

// connect opens a tunnel through an HTTP proxy.
func (d *Dialer) connect(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	port := cmp.Or(via.Port(), defaultPorts[via.Scheme])
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), port))
	if err != nil {
		return nil, fmt.Errorf("the proxy cannot be reached: %w", err)
	}
	if via.Scheme == "https" {
		config := d.TLSConfig()
		config.ServerName = via.Hostname()
		conn = tls.Client(conn, config)
	}
	stopWatching := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stopWatching()
	reader := bufio.NewReader(conn)
	if err := askForTunnel(conn, reader, via.User, address); err != nil {
		_ = conn.Close() // The other error says more.
		return nil, err
	}
	return readAhead{conn, reader}, nil
}

func askForTunnel(conn net.Conn, reader *bufio.Reader, user *url.Userinfo, address string) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{},
	}
	if user != nil {
		password, _ := user.Password()
		pair := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+pair)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // Its body is the connection.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// readAhead keeps what a server that speaks first has sent right behind the proxy's answer.
type readAhead struct {
	net.Conn
	reader *bufio.Reader
}

func (c readAhead) Read(p []byte) (int, error) { return c.reader.Read(p) }

// NetConn returns the connection to the proxy, so that it can be reset.
func (c readAhead) NetConn() net.Conn { return c.Conn }

// CloseWrite ends the sending half alone, so that the reply can still arrive.
func (c readAhead) CloseWrite() error {
	if halves, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return halves.CloseWrite()
	}
	return errors.ErrUnsupported
}
