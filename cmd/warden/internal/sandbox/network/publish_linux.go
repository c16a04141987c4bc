package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/proxy"
)

// publish listens on both of the host's loopback addresses, so that localhost cannot mean another server.
func (n *Network) publish(p Publication) error {
	for _, address := range []netip.Addr{loopback4, loopback6} {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, p.Outside)))
		switch {
		case address.Is6() && (errors.Is(err, unix.EADDRNOTAVAIL) || errors.Is(err, unix.EAFNOSUPPORT)):
			continue // This machine has no IPv6.
		case errors.Is(err, unix.EADDRINUSE):
			return fmt.Errorf("port %d of this machine is taken; --publish OTHER:%d uses another", p.Outside, p.Inside)
		case errors.Is(err, unix.EACCES):
			return fmt.Errorf("you may not open port %d; --publish OTHER:%d uses another", p.Outside, p.Inside)
		case err != nil:
			return fmt.Errorf("publishing port %d: %w", p.Outside, err)
		}
		n.closeAtEnd(listener)
		go n.acceptAll(listener, func(conn net.Conn) { n.bringIn(conn, p.Inside) })
	}
	return nil
}

// bringIn joins a connection from the host to the server at a port of the sandbox's loopback.
func (n *Network) bringIn(conn net.Conn, port uint16) {
	for _, address := range []netip.Addr{loopback4, loopback6} {
		server, err := n.dialInside(netip.AddrPortFrom(address, port))
		if err == nil {
			proxy.Splice(conn, server)
			_ = server.Close() // Splice may have closed it already.
			return
		}
	}
	proxy.Reset(conn)
}

func (n *Network) dialInside(to netip.AddrPort) (net.Conn, error) {
	socket, err := n.Socket(familyOf(to.Addr()), unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return n.dial(socket, to)
}
