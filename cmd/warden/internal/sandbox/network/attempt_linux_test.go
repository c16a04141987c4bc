package network

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestASocketThatBlocksCannotHoldWarden(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	n := &Network{Config: Config{Socket: hostSocket}}
	listener, err := n.bound(unix.SOCK_STREAM, netip.AddrPortFrom(loopback4, 0))
	must(err)
	defer listener.Close()
	must(unix.Listen(int(listener.Fd()), 0))
	at, err := localAddress(int(listener.Fd()))
	must(err)

	// Once its queue is full, the listener answers no more.
	for err == nil {
		socket, socketErr := hostSocket(unix.AF_INET, unix.SOCK_STREAM, 0)
		must(socketErr)
		t.Cleanup(func() { _ = socket.Close() })
		err = connectShared(int(socket.Fd()), at, 10*time.Millisecond)
	}
	if errors.Is(err, unix.ETIMEDOUT) {
		t.Error("connect waited for as long as the kernel lets it")
	}
}
