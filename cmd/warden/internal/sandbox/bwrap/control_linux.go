package bwrap

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// controlFD is where Init finds its end of the control socket.
const controlFD = 3

// A verb says what a message on the control socket is.
type verb int32

const (
	// These go from the host to Init, which answers each with done or failed.
	makeSocket  verb = iota + 1 // First to Third are its domain, type and protocol.
	listenUnix                  // The file is a path, and the answer has a listener there.
	openRoot                    // The answer has the sandbox's root folder.
	installTrap                 // The file is the program, and the answer has the listener.
	openMounts                  // The answer has its mount namespace.

	// These go from the host to Init, and get no answer.
	startCommand // The file is the environment, with a NUL after each entry.
	sendSignal   // First is its number.

	// These go from Init to the host.
	ready
	done
	failed // First is the errno.
	killed // First is the signal that killed the command.
)

// A message is one packet on the control socket. It may carry a file.
type message struct {
	Verb                 verb
	First, Second, Third int32
}

// control is one end of the control socket.
type control struct{ conn *net.UnixConn }

// newControl takes file over.
func newControl(file *os.File) (control, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return control{}, err
	}
	unixConn, isUnix := conn.(*net.UnixConn)
	if !isUnix {
		return control{}, errors.Join(unix.ENOTSOCK, conn.Close())
	}
	return control{unixConn}, nil
}

// send sends m, with file unless it is nil, and closes file.
func (c control) send(m message, file *os.File) error {
	var rights []byte
	if file != nil {
		defer file.Close()
		rights = unix.UnixRights(int(file.Fd()))
	}
	packet, err := binary.Append(nil, binary.NativeEndian, m)
	if err != nil {
		return err
	}
	_, _, err = c.conn.WriteMsgUnix(packet, rights, nil)
	return err
}

// receive returns the next message, and its file or nil. It returns io.EOF once the other end has closed.
func (c control) receive() (message, *os.File, error) {
	var m message
	packet := make([]byte, binary.Size(m))
	rights := make([]byte, unix.CmsgSpace(4))
	size, rightsSize, _, _, err := c.conn.ReadMsgUnix(packet, rights)
	if err != nil {
		return m, nil, err
	}
	if size == 0 {
		return m, nil, io.EOF
	}
	if _, err := binary.Decode(packet[:size], binary.NativeEndian, &m); err != nil {
		return m, nil, err
	}
	file, err := parseFile(rights[:rightsSize])
	return m, file, err
}

func parseFile(rights []byte) (*os.File, error) {
	headers, err := unix.ParseSocketControlMessage(rights)
	if err != nil || len(headers) == 0 {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&headers[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "passed"), nil
}

// inMemory returns a nameless file that holds data, ready to be read from its start.
func inMemory(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("warden", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "memory")
	if _, err := file.WriteAt(data, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
