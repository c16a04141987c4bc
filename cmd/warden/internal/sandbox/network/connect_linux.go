package network

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/proxy"
	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
	"github.com/warden/warden/preset"
)

// holdTime is how long a connect is held, so that a refusal can fail it at once. An event loop stands still meanwhile.
const holdTime = 2 * time.Millisecond

// maxAttempts leaves the proxy room to refuse, and to log, connections past its own limit. Any more would pile up.
const maxAttempts = 2 * proxy.MaxConnections

// webPorts are those on which a refused program is told so in HTTP or TLS. Which protocol a program speaks cannot be
// seen until its connect has succeeded.
var webPorts = []uint16{80, 443, 8000, 8080, 8443}

// rules trap connect, and the sends that would connect by TCP Fast Open.
var rules = []trap.Rule{
	{Number: unix.SYS_CONNECT},
	{Number: unix.SYS_SENDTO, AnyOf: unix.MSG_FASTOPEN, FlagsAt: 3},
	{Number: unix.SYS_SENDMSG, AnyOf: unix.MSG_FASTOPEN, FlagsAt: 2},
}

func (n *Network) handle(call *trap.Call) {
	if call.Number == unix.SYS_CONNECT {
		n.handleConnect(call)
		return
	}
	call.Return(unix.EOPNOTSUPP) // So says a kernel with Fast Open switched off, and programs then use connect.
}

// handleConnect takes a TCP connection that leads out of the sandbox, and leaves any other call to the kernel.
//
// The address is read once, and is then only the name of a target, which the proxy judges. A call that is left to
// the kernel stays in the sandbox's network, whatever its address has become by then.
func (n *Network) handleConnect(call *trap.Call) {
	to, isInternet := readAddress(call)
	if !isInternet {
		call.Continue()
		return
	}
	fd, err := call.Borrow(call.Int(0))
	if err != nil {
		call.Continue()
		return
	}
	address := ""
	if n.isIdleTCP(fd, familyOf(to.Addr())) {
		address = n.route(to)
	}
	if address == "" {
		_ = unix.Close(fd) // The program still has it.
		call.Continue()
		return
	}
	a := &attempt{network: n, call: call, fd: fd, to: to}
	if !n.attempts.TryAcquire(1) {
		a.end()
		return
	}
	go func() {
		defer n.attempts.Release(1)
		n.carry(a, address)
	}()
}

// readAddress returns the address in a call of connect, if it is of IPv4 or IPv6.
func readAddress(call *trap.Call) (netip.AddrPort, bool) {
	const sizeWithoutScope = 24
	var raw [sizeWithoutScope]byte
	size, err := call.Read(call.Args[1], raw[:min(max(call.Int(2), 0), len(raw))])
	if err != nil {
		return netip.AddrPort{}, false
	}
	family := binary.NativeEndian.Uint16(raw[0:])
	port := binary.BigEndian.Uint16(raw[2:])
	switch {
	case family == unix.AF_INET && size >= unix.SizeofSockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port), true
	case family == unix.AF_INET6 && size == sizeWithoutScope:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])), port), true
	default:
		return netip.AddrPort{}, false
	}
}

// route returns the host and port that a connection leads out to, or "" if it stays in the sandbox.
func (n *Network) route(to netip.AddrPort) string {
	address := to.Addr().Unmap()
	switch {
	case to.Port() == 0 || ownPrefix4.Contains(address) || ownPrefix6.Contains(address):
		return ""
	case address == netip.IPv4Unspecified():
		return n.routeLoopback(netip.AddrPortFrom(loopback4, to.Port()))
	case address == netip.IPv6Unspecified():
		return n.routeLoopback(netip.AddrPortFrom(loopback6, to.Port()))
	case address.IsLoopback():
		return n.routeLoopback(netip.AddrPortFrom(address, to.Port()))
	default:
		return hostPort(n.names.Host(address), to.Port())
	}
}

// routeLoopback prefers a server of the sandbox's own, on whichever address. A program that tries both of localhost's
// addresses must not get the host's server at the first.
func (n *Network) routeLoopback(to netip.AddrPort) string {
	address := loopbackTarget(n.Targets, to)
	if address == "" {
		n.hintAtHostService(to.Port())
		return ""
	}
	// A port that is published as itself would only lead back in, and seem to answer before its server does.
	leadsBack := slices.Contains(n.Published, Publication{Outside: to.Port(), Inside: to.Port()})
	if leadsBack || n.inside.now().has(to.Port()) {
		return ""
	}
	return address
}

// isIdleTCP reports whether fd is a TCP socket of the sandbox's network that is neither connected nor connecting.
func (n *Network) isIdleTCP(fd int, family int32) bool {
	domain, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DOMAIN)
	if err != nil || domain != int(family) || namespaceOf(fd) != n.namespace {
		return false
	}
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.State == unix.BPF_TCP_CLOSE
}

// carry gives a program's connection to the proxy, and returns when it has ended.
func (n *Network) carry(a *attempt, address string) {
	defer a.end()
	held := time.AfterFunc(holdTime, a.park)
	defer held.Stop()
	refusal := n.Proxy.Connect(n.ctx, address, a.complete)
	if refusal != nil && refusal.Code != preset.UpstreamFailed && slices.Contains(webPorts, a.to.Port()) {
		n.Proxy.Explain(n.ctx, refusal, a.complete)
	}
}
