package sshtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/keychain/keychaintest"
)

// OpenSSH is a real server on the loopback. Its account is made up, and has a scratch home.
type OpenSSH struct {
	Server
	// Home is the account's folder.
	Home string
	// Connections counts those that the server has had.
	Connections atomic.Int32

	t   testing.TB
	dir string
}

const sshdConfig = `HostKey %[1]s/host_ed25519
HostKey %[1]s/host_ecdsa
AuthorizedKeysFile %[1]s/authorized_keys
StrictModes no
PasswordAuthentication no
AcceptEnv *
Subsystem sftp internal-sftp
`

// StartOpenSSH starts a server that lets keys in, for the length of the test. settings are lines of sshd_config.
// Beside HostKey it has a key of a type that Go's client would rather be shown.
func StartOpenSSH(t testing.TB, keys []ssh.PublicKey, settings ...string) *OpenSSH {
	t.Helper()
	keychaintest.Need(t, "sshd", "bwrap")
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	s := &OpenSSH{Home: filepath.Join(dir, "home"), t: t, dir: dir}
	must(t, os.Mkdir(s.Home, 0o700))
	var authorized strings.Builder
	for _, key := range keys {
		authorized.WriteString(sshkey.Line(key) + "\n")
	}
	s.write("authorized_keys", authorized.String())
	s.write("passwd", fmt.Sprintf("%s:x:1000:1000::%s:/bin/sh\n", User, s.Home))
	s.write("sshd_config", strings.Join(append(settings, fmt.Sprintf(sshdConfig, dir)), "\n"))
	s.write("host_ecdsa", NewKey(t, ssh.KeyAlgoECDSA256).PEM)
	s.HostKey = s.ReplaceHostKey()

	listener, port := listen(t)
	s.Port = port
	context.AfterFunc(t.Context(), func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			s.Connections.Add(1)
			go s.serve(conn)
		}
	}()
	return s
}

func (s *OpenSSH) write(name, content string) {
	s.t.Helper()
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

// ReplaceHostKey has later connections be shown a new key, which it returns. It leaves HostKey as it is.
func (s *OpenSSH) ReplaceHostKey() ssh.PublicKey {
	key := NewKey(s.t, ssh.KeyAlgoED25519)
	s.write("host_ed25519", key.PEM)
	return key.PublicKey()
}

// Log returns what the server has logged.
func (s *OpenSSH) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log")) // There is none before the first connection.
	return string(text)
}

// serve hands conn to an sshd of its own, as inetd does. That runs in a user namespace with its own list of accounts,
// so it needs no privilege and can reach no real account.
func (s *OpenSSH) serve(conn *net.TCPConn) {
	socket, badSocket := conn.File()
	_ = conn.Close() // The copy is the one that is used.
	program, badProgram := exec.LookPath("sshd")
	if badSocket != nil || badProgram != nil {
		return
	}
	defer socket.Close()
	cmd := exec.CommandContext(s.t.Context(), "bwrap", //nolint:gosec // The arguments are the test's own.
		"--unshare-user", "--uid", "1000", "--gid", "1000", "--dev-bind", "/", "/", "--die-with-parent",
		"--ro-bind", filepath.Join(s.dir, "passwd"), "/etc/passwd",
		program, "-i", "-f", filepath.Join(s.dir, "sshd_config"), "-E", filepath.Join(s.dir, "log"))
	cmd.Stdin = socket
	cmd.Stdout = socket
	_ = cmd.Run() // The client sees whatever goes wrong.
}
