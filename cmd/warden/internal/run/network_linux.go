package run

import (
	"net"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

// networking is the state of a run's network.
type networking struct{}

// planNetwork adds the files and variables that lead programs to Warden, and make them trust it.
func (s *sandboxed) planNetwork() error {
	files, err := s.trustFiles()
	if err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(sandbox.Dir, name)
		s.view.Plan.Add(sandbox.Entry{Path: path, Access: sandbox.Generated, Content: content, Why: "the run's CA"})
	}
	s.env = withTrust(s.env, sandbox.Dir)
	return nil
}

// openNetwork serves the sandbox's network, and returns the handlers that it needs.
func (s *sandboxed) openNetwork() ([]trap.Handler, error) {
	socket, err := s.box.Socket(unix.AF_INET, unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if err := unix.Bind(int(socket.Fd()), &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: 48765}); err != nil {
		return nil, err
	}
	if err := unix.Listen(int(socket.Fd()), unix.SOMAXCONN); err != nil {
		return nil, err
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	s.proxy.Serve(listener)
	s.env = s.withProxy(s.env, listener.Addr().String())
	return nil, nil
}

// networkWithoutTrap leads programs to Warden where the kernel has refused the trap.
func (*sandboxed) networkWithoutTrap(error) error { return nil }

func (*sandboxed) closeNetwork() {}
