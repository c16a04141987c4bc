package network

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/proxy"
)

// handshakeTime is how long a socket inside has to answer. It answers at once, unless its queue is full.
const handshakeTime = 10 * time.Second

func hostSocket(domain, socketType, protocol int32) (*os.File, error) {
	fd, err := unix.Socket(int(domain), int(socketType)|unix.SOCK_CLOEXEC, int(protocol))
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

func familyOf(address netip.Addr) int32 {
	if address.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func toSockaddr(at netip.AddrPort) unix.Sockaddr {
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

// localAddress returns the address that a socket is bound to, with IPv4 in its plain form.
func localAddress(fd int) (netip.AddrPort, error) {
	name, err := unix.Getsockname(fd)
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port)), nil //nolint:gosec // A port fits.
	case *unix.SockaddrInet6:
		address := netip.AddrFrom16(name.Addr).Unmap()
		return netip.AddrPortFrom(address, uint16(name.Port)), nil //nolint:gosec // A port fits.
	default:
		return netip.AddrPort{}, errors.Join(err, unix.EAFNOSUPPORT)
	}
}

// namespaceOf identifies a socket's network. Before Linux 5.14 it returns 0 for all.
func namespaceOf(fd int) uint64 {
	cookie, _ := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	return cookie
}

// bound returns a socket at an address in the sandbox.
func (n *Network) bound(socketType int32, at netip.AddrPort) (*os.File, error) {
	socket, err := n.Socket(familyOf(at.Addr()), socketType, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Bind(int(socket.Fd()), toSockaddr(at)); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	return socket, nil
}

// listen returns a listener in the sandbox, which lasts until Close.
func (n *Network) listen(at netip.AddrPort) (net.Listener, error) {
	socket, err := n.bound(unix.SOCK_STREAM, at)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if err := unix.Listen(int(socket.Fd()), unix.SOMAXCONN); err != nil {
		return nil, err
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	n.closeAtEnd(listener)
	return listener, nil
}

// dial connects a new socket of the sandbox's, and returns a copy of it.
func (n *Network) dial(socket *os.File, to netip.AddrPort) (net.Conn, error) {
	fd := int(socket.Fd())
	timeout := unix.NsecToTimeval(handshakeTime.Nanoseconds())
	if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &timeout); err != nil {
		return nil, err
	}
	err := unix.Connect(fd, toSockaddr(to))
	for errors.Is(err, unix.EINTR) {
		err = unix.Connect(fd, toSockaddr(to))
	}
	if err != nil {
		return nil, err
	}
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	return n.drain.watch(conn), nil
}

// acceptAll serves each connection in a goroutine, and then closes it. It returns when the listener is closed.
func (n *Network) acceptAll(listener net.Listener, serve func(net.Conn)) {
	room := make(chan struct{}, proxy.MaxConnections)
	for {
		room <- struct{}{}
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // The process is out of descriptors or memory, which may pass.
			<-room
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			defer func() { <-room }()
			defer conn.Close()
			stop := n.closeAtEnd(conn)
			defer stop()
			serve(conn)
		}()
	}
}
