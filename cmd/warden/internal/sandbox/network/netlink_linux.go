package network

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// These are Warden's own addresses on the sandbox's loopback device. Connections are parked on them. And with no
// address but 127.0.0.1 and ::1, glibc would find no name for a program that asks for one family.
var (
	ownPrefix4 = netip.MustParsePrefix("198.18.0.1/24")
	ownPrefix6 = netip.MustParsePrefix("2001:2::1/128")
)

func (n *Network) addOwnAddresses() error {
	socket, err := n.Socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer socket.Close()
	_ = addAddress(socket, ownPrefix6) // The kernel may have no IPv6.
	return addAddress(socket, ownPrefix4)
}

func addAddress(socket *os.File, prefix netip.Prefix) error {
	const loopbackDevice = 1
	address := prefix.Addr().AsSlice()
	//nolint:gosec // A family and these lengths fit.
	_, err := askKernel(socket, unix.RTM_NEWADDR, unix.NLM_F_CREATE|unix.NLM_F_ACK,
		unix.IfAddrmsg{
			Family:    uint8(familyOf(prefix.Addr())),
			Prefixlen: uint8(prefix.Bits()),
			Flags:     unix.IFA_F_NODAD,
			Index:     loopbackDevice,
		},
		unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(address)), Type: unix.IFA_LOCAL},
		address,
	)
	return err
}

// askKernel sends a netlink request that consists of parts, and returns the bodies of the replies.
func askKernel(socket *os.File, kind, flags uint16, parts ...any) ([][]byte, error) {
	header := unix.NlMsghdr{Len: unix.SizeofNlMsghdr, Type: kind, Flags: unix.NLM_F_REQUEST | flags}
	for _, part := range parts {
		header.Len += uint32(binary.Size(part)) //nolint:gosec // A request is short.
	}
	var request []byte
	for _, part := range append([]any{header}, parts...) {
		var err error
		request, err = binary.Append(request, binary.NativeEndian, part)
		if err != nil {
			return nil, err
		}
	}
	// With an explicit destination, the kernel goes by the sender's rights, and not by those of the socket's maker.
	if err := unix.Sendto(int(socket.Fd()), request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	return readReplies(socket)
}

func readReplies(socket *os.File) ([][]byte, error) {
	var bodies [][]byte
	for {
		packet := make([]byte, 8<<10)
		size, err := socket.Read(packet)
		if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(packet[:size])
		if err != nil {
			return nil, err
		}
		for _, message := range messages {
			if message.Header.Type == unix.NLMSG_DONE || message.Header.Type == unix.NLMSG_ERROR {
				return bodies, outcomeOf(message.Data)
			}
			bodies = append(bodies, message.Data)
		}
	}
}

// outcomeOf reads the last reply to a request, which starts with 0 or a negated errno.
func outcomeOf(last []byte) error {
	var code int32
	if _, err := binary.Decode(last, binary.NativeEndian, &code); err != nil {
		return errors.Join(err, unix.EBADMSG)
	}
	if code != 0 {
		return unix.Errno(-code) //nolint:gosec // The code is negative.
	}
	return nil
}
