package network

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

// An attempt is a program's connect. It must succeed only once its target has answered, and must meanwhile wait as
// any other does: not at all if the socket does not block, and else until a signal or its timeout.
//
// So the socket is parked: it is connected to a listener that drops every packet, and the kernel does the waiting.
// To complete the attempt, Warden connects to the socket from that listener's address, which TCP takes for both
// ends opening at once. To fail it, Warden sends a reset from that address, and closes the listener.
type attempt struct {
	network *Network
	call    *trap.Call
	// fd is the program's socket, until the call has been answered.
	fd int
	// to is the address that the program gave.
	to netip.AddrPort

	answered sync.Once
	// silent is the listener, while the socket is parked.
	silent *os.File
	// near is the address of the program's socket, and far the listener's.
	near, far netip.AddrPort
	// sequence is what a reset must acknowledge, or 0 if the kernel would not say.
	sequence int
}

var errNotParked = errors.New("the program's socket is not waiting")

// park answers the call, unless that has been done, and leaves the socket connecting.
func (a *attempt) park() {
	a.answered.Do(func() {
		blocks, err := a.startConnecting()
		_ = unix.Close(a.fd) // The program still has it.
		switch {
		case err != nil:
			a.closeListener()
			a.call.Return(err)
		case blocks:
			a.call.Continue() // On a socket that is connecting, connect ignores its address and waits.
		default:
			a.call.Return(unix.EINPROGRESS)
		}
	})
}

func (a *attempt) startConnecting() (blocks bool, err error) {
	a.silent, err = a.network.bound(unix.SOCK_STREAM, netip.AddrPortFrom(a.network.parkingAddress(a.to.Addr()), 0))
	if err != nil {
		return false, err
	}
	a.far, err = listenSilently(int(a.silent.Fd()))
	if err != nil {
		return false, err
	}
	far := a.far
	if a.to.Addr().Is4In6() {
		far = netip.AddrPortFrom(netip.AddrFrom16(far.Addr().As16()), far.Port())
	}
	// Fast Open would put the handshake off until the first write. A kernel without it refuses the option.
	_ = setTCP(a.fd, unix.TCP_FASTOPEN_CONNECT, 0)
	flags, err := unix.FcntlInt(uintptr(a.fd), unix.F_GETFL, 0)
	if err != nil {
		return false, err
	}
	blocks = flags&unix.O_NONBLOCK == 0
	if blocks {
		if err := unix.SetNonblock(a.fd, true); err != nil {
			return false, err
		}
		defer unix.SetNonblock(a.fd, false) //nolint:errcheck // The same call has just worked.
	}
	if err := connectShared(a.fd, far, handshakeTime); !errors.Is(err, unix.EINPROGRESS) {
		return false, errors.Join(err, errNotParked)
	}
	a.sequence, _ = nextSequence(a.fd) // Without it, a refusal only takes longer.
	a.near, err = localAddress(a.fd)
	return blocks, err
}

// connectShared connects a socket that a program has too. The program can make it block at any moment, and could then
// keep Warden from ending for hours. So the socket is shut down after limit.
func connectShared(fd int, to netip.AddrPort, limit time.Duration) error {
	returned := make(chan struct{})
	var watchdog sync.WaitGroup
	defer watchdog.Wait() // The caller may then close fd.
	defer close(returned)
	watchdog.Go(func() {
		for {
			select {
			case <-returned:
				return
			case <-time.After(limit):
				_ = unix.Shutdown(fd, unix.SHUT_RDWR) // It fails if the connect has not begun, or has just ended.
			}
		}
	})
	return unix.Connect(fd, toSockaddr(to))
}

// listenSilently makes a bound socket a listener that drops every packet, and returns its address.
func listenSilently(fd int) (netip.AddrPort, error) {
	at, err := localAddress(fd)
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	return at, errors.Join(
		err,
		unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1),
		unix.Listen(fd, 1),
	)
}

// complete lets the connect succeed, and returns Warden's end. It fails if the program has given up, and the second
// time.
func (a *attempt) complete() (net.Conn, error) {
	a.park()
	if a.silent == nil {
		return nil, errNotParked
	}
	defer a.closeListener()
	socket, err := a.network.Socket(familyOf(a.far.Addr()), unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if err := unix.SetsockoptInt(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1); err != nil {
		return nil, err
	}
	if err := unix.Bind(int(socket.Fd()), toSockaddr(a.far)); err != nil {
		return nil, err
	}
	return a.network.dial(socket, a.near)
}

// end makes the connect fail, unless it has been completed.
func (a *attempt) end() {
	a.answered.Do(func() {
		_ = unix.Close(a.fd) // The program still has it.
		a.call.Return(unix.ECONNREFUSED)
	})
	if a.silent != nil && a.sequence != 0 {
		_ = a.network.sendReset(a.far, a.near, a.sequence) // Otherwise the socket's next try is refused.
	}
	a.closeListener()
}

func (a *attempt) closeListener() {
	if a.silent != nil {
		_ = a.silent.Close() // It has carried nothing.
		a.silent = nil
	}
}

// parkingAddress returns an address of Warden's own, in the family of to. IPv4's take turns, since each connection
// keeps its port for a minute after it has ended.
func (n *Network) parkingAddress(to netip.Addr) netip.Addr {
	if !to.Unmap().Is4() {
		return ownPrefix6.Addr()
	}
	address := ownPrefix4.Addr().As4()
	address[3] = byte(1 + n.parkings.Add(1)%254)
	return netip.AddrFrom4(address)
}
