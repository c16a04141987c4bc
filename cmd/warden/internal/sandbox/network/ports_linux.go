package network

import (
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A server is a TCP socket that listens on the loopback, or on every address.
type server struct {
	port uint16
	// inode tells it from an earlier one on that port.
	inode uint32
}

type servers []server

func (s servers) has(port uint16) bool {
	return slices.ContainsFunc(s, func(one server) bool { return one.port == port })
}

// A portTable lists the servers of one network by sock_diag, and so connects to none of them. If the kernel cannot
// tell, there are none.
type portTable struct {
	socket func(domain, socketType, protocol int32) (*os.File, error)

	mu     sync.Mutex
	last   servers
	readAt time.Time
}

// recent returns the servers of at most a second ago.
func (t *portTable) recent() servers {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.readAt) > time.Second {
		t.last = t.now()
		t.readAt = time.Now()
	}
	return t.last
}

// diagRequest is the kernel's inet_diag_req_v2.
type diagRequest struct {
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	_                [48]byte
}

// diagReply is the kernel's inet_diag_msg.
type diagReply struct {
	Family  uint8
	_       [3]byte
	Port    [2]byte
	_       [2]byte
	Address [16]byte
	_       [44]byte
	Inode   uint32
}

func (t *portTable) now() servers {
	socket, err := t.socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil
	}
	defer socket.Close()
	var found servers
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		request := diagRequest{Family: family, Protocol: unix.IPPROTO_TCP, States: 1 << unix.BPF_TCP_LISTEN}
		bodies, _ := askKernel(socket, unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, request)
		for _, body := range bodies {
			var reply diagReply
			if _, err := binary.Decode(body, binary.NativeEndian, &reply); err == nil && reply.isOnLoopback() {
				found = append(found, server{port: binary.BigEndian.Uint16(reply.Port[:]), inode: reply.Inode})
			}
		}
	}
	return found
}

func (r diagReply) isOnLoopback() bool {
	address := netip.AddrFrom16(r.Address).Unmap()
	if r.Family == unix.AF_INET {
		address = netip.AddrFrom4([4]byte(r.Address[:]))
	}
	return address.IsLoopback() || address.IsUnspecified()
}
