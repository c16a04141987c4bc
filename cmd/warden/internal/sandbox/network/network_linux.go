package network

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/proxy"
	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

// Config is what one sandbox's network is made from.
type Config struct {
	// Socket returns a new socket in the sandbox's network.
	Socket func(domain, socketType, protocol int32) (*os.File, error)
	Proxy  *proxy.Proxy
	// Targets are in order of preference.
	Targets   []Target
	Published []Publication
	// GoesOnWithout is told of a port that cannot be published, and reports whether the run may go on.
	GoesOnWithout func(Publication, error) bool
	// Tell gives the user a hint, unless they have had it.
	Tell func(error)
}

// A Network serves one sandbox.
type Network struct {
	Config
	ctx    context.Context //nolint:containedctx // It is the network's own life, and ends at Close.
	cancel context.CancelFunc

	inside, outside *portTable
	drain           drain

	// The rest is for Intercept.
	dns   net.PacketConn
	names *Names
	// namespace tells the sandbox's network from one that a program has made within it.
	namespace uint64
	// attempts has a token for each connection that leads out, from its connect to its end.
	attempts *semaphore.Weighted
	// parkings counts the connections that have been parked.
	parkings atomic.Uint32
}

// Open publishes the ports, and begins to look out for others. The caller must close the result.
func Open(config Config) (*Network, error) {
	n := &Network{Config: config, drain: newDrain(), attempts: semaphore.NewWeighted(maxAttempts)}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.inside = &portTable{socket: config.Socket}
	n.outside = &portTable{socket: hostSocket}
	for _, publication := range config.Published {
		err := n.publish(publication)
		if err != nil && !config.GoesOnWithout(publication, err) {
			n.Close()
			return nil, err
		}
	}
	go n.watchServers()
	return n, nil
}

// Close ends every connection and listener, once what the command sent has been passed on.
func (n *Network) Close() {
	n.drain.wait()
	n.cancel()
}

func (n *Network) closeAtEnd(c io.Closer) (stop func() bool) {
	return context.AfterFunc(n.ctx, func() { _ = c.Close() }) // It may be closed already.
}

// Intercept starts the DNS server, and returns the handler that brings connections to the proxy.
//
// The command has no capability. But the host's user owns the sandbox's namespaces, and so may give them an address
// and bind port 53.
func (n *Network) Intercept() (trap.Handler, error) {
	if err := n.addOwnAddresses(); err != nil {
		return trap.Handler{}, fmt.Errorf("adding an address: %w", err)
	}
	socket, err := n.bound(unix.SOCK_DGRAM, netip.AddrPortFrom(loopback4, 53))
	if err != nil {
		return trap.Handler{}, fmt.Errorf("serving DNS: %w", err)
	}
	defer socket.Close()
	// Hundreds of lookups can come at once. The kernel grants what it allows of this.
	_ = unix.SetsockoptInt(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_RCVBUF, 4<<20)
	n.namespace = namespaceOf(int(socket.Fd()))
	n.dns, err = net.FilePacketConn(socket)
	if err != nil {
		return trap.Handler{}, err
	}
	n.closeAtEnd(n.dns)
	var named []string
	for _, target := range n.Targets {
		named = append(named, target.Host)
	}
	n.names = NewNames("/etc/hosts", named)
	go serveDNS(n.dns, n.names, n.Tell)
	return trap.Handler{Rules: rules, Handle: n.handle}, nil
}

// ServeProxy takes the place of Intercept where that cannot work. It returns the proxy's address in the sandbox, for
// the variables. Programs bypass a proxy for the loopback, so the targets' ports there get listeners of their own.
func (n *Network) ServeProxy() (string, error) {
	if n.dns != nil {
		_ = n.dns.Close() // Its addresses would lead nowhere.
	}
	for _, target := range n.Targets {
		if target.IsLoopback() && target.Port != 0 {
			n.forward(target)
		}
	}
	listener, err := n.listen(netip.AddrPortFrom(loopback4, 0))
	if err != nil {
		return "", err
	}
	n.Proxy.Serve(listener)
	return listener.Addr().String(), nil
}

// forward leads a target's port on the sandbox's loopback out.
func (n *Network) forward(target Target) {
	addresses := []netip.Addr{loopback4, loopback6}
	if own, err := netip.ParseAddr(target.Host); err == nil {
		addresses = append(addresses, own)
	}
	for _, address := range addresses {
		at := netip.AddrPortFrom(address, target.Port)
		listener, err := n.listen(at)
		if err != nil { // An earlier target has the port, or there is no IPv6.
			continue
		}
		go n.acceptAll(listener, func(conn net.Conn) {
			open := func() (net.Conn, error) { return n.drain.watch(conn), nil }
			if refusal := n.Proxy.Connect(n.ctx, loopbackTarget(n.Targets, at), open); refusal != nil {
				proxy.Reset(conn)
			}
		})
	}
}
