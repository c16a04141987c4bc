package approval

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A desk listens on desk-*.sock for messages. An inbox listens on inbox-*.sock only to show that it is open.
const (
	deskPrefix  = "desk-"
	inboxPrefix = "inbox-"

	socketTimeout = 2 * time.Second
)

// SocketDir returns the folder for the sockets of the home at realPath. It depends on no
// environment variable, since servers and the inbox run in different environments.
func SocketDir(realPath string) string {
	const longestPath = 100 // A socket's path holds 104 bytes on macOS.
	dir := filepath.Join(realPath, "run")
	if len(dir)+len("/inbox-12345678.sock") <= longestPath {
		return dir
	}
	sum := sha256.Sum256([]byte(realPath))
	return filepath.Join(SharedTemp(), fmt.Sprintf("warden-%x", sum[:8]))
}

// CheckSocketDir returns an error unless dir is a folder that only the user can enter.
// Whoever can reach a socket there can approve, so a folder that fails must not be used.
func CheckSocketDir(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || !isPrivate(info) {
		return fmt.Errorf("%s must be a folder of yours with mode 0700, since approvals pass through it", dir)
	}
	return nil
}

// listen opens a new socket in dir, and passes each connection to serve until the listener is closed.
func listen(dir, prefix string, serve func(net.Conn)) (net.Listener, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := CheckSocketDir(dir); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, prefix+randomName(8)+".sock"))
	if err != nil {
		return nil, err
	}
	go acceptAll(listener, serve)
	return listener, nil
}

func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			if err := conn.SetDeadline(time.Now().Add(socketTimeout)); err != nil {
				return
			}
			serve(conn)
		}()
	}
}

// findSockets returns the paths in dir whose names have the prefix. It finds none in a folder that is not private.
func findSockets(dir, prefix string) []string {
	if CheckSocketDir(dir) != nil {
		return nil
	}
	entries, _ := os.ReadDir(dir) // A socket that cannot be listed cannot be reached either.
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// dial connects to a socket. It deletes one that a killed process has left behind.
func dial(path string) (net.Conn, error) {
	conn, err := net.DialTimeout("unix", path, socketTimeout)
	if errors.Is(err, syscall.ECONNREFUSED) {
		removeUnlessNew(path)
	}
	return conn, err
}

// removeUnlessNew spares a new socket, whose owner may be just about to listen on it.
func removeUnlessNew(path string) {
	info, err := os.Lstat(path)
	if err == nil && time.Since(info.ModTime()) > socketTimeout {
		_ = os.Remove(path)
	}
}

func inboxIsOpen(dir string) bool {
	for _, path := range findSockets(dir, inboxPrefix) {
		conn, err := dial(path)
		if err == nil {
			_ = conn.Close()
			return true
		}
	}
	return false
}
