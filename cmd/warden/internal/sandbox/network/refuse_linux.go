package network

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// A socket that is connecting is refused only by a reset that acknowledges its first packet. The parking listener
// has dropped that packet, and the next comes a second or more later. So Warden makes the reset itself, by TCP's
// repair mode, which the owner of the sandbox's network may use there.

// These are the kernel's numbers for a socket's queues in repair mode.
const (
	receiveQueue = 1
	sendQueue    = 2
)

func setTCP(fd, option, value int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, option, value)
}

// nextSequence returns the number that a reply to a connecting socket must acknowledge. It leaves the socket as it was.
func nextSequence(fd int) (int, error) {
	reuse, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR)
	if err != nil {
		return 0, err
	}
	if err := setTCP(fd, unix.TCP_REPAIR, unix.TCP_REPAIR_ON); err != nil {
		return 0, err
	}
	queueErr := setTCP(fd, unix.TCP_REPAIR_QUEUE, sendQueue)
	sequence, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_QUEUE_SEQ)
	return sequence, errors.Join(
		queueErr,
		err,
		setTCP(fd, unix.TCP_REPAIR, unix.TCP_REPAIR_OFF_NO_WP),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, reuse), // Repair mode has overwritten it.
	)
}

// sendReset makes a connection that has seen everything before sequence, with no packet, and then aborts it.
func (n *Network) sendReset(from, to netip.AddrPort, sequence int) error {
	socket, err := n.Socket(familyOf(from.Addr()), unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer socket.Close()
	fd := int(socket.Fd())
	err = errors.Join(
		setTCP(fd, unix.TCP_REPAIR, unix.TCP_REPAIR_ON),
		setTCP(fd, unix.TCP_REPAIR_QUEUE, receiveQueue),
		setTCP(fd, unix.TCP_QUEUE_SEQ, sequence),
		unix.Bind(fd, toSockaddr(from)),
	)
	if err != nil {
		return err
	}
	return errors.Join(
		unix.Connect(fd, toSockaddr(to)),
		setTCP(fd, unix.TCP_REPAIR, unix.TCP_REPAIR_OFF_NO_WP),
		unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}),
	)
}
