// Package dbtest starts real database servers for tests, on the loopback and in scratch folders.
package dbtest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// Program returns the path of one of a server's programs. server names a folder in $WARDEN_DATABASES, as .ci/run makes
// them. If that has no such program, it is looked for on the PATH and in /usr/sbin. Without one, the test is skipped.
func Program(t testing.TB, server, name string) string {
	t.Helper()
	installed := filepath.Join(os.Getenv("WARDEN_DATABASES"), server, "bin", name)
	for _, candidate := range []string{installed, name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	keychaintest.Missing(t, name+" is not installed")
	return ""
}

// Command returns a command that runs as an ordinary user, as servers demand, with all its children ending when it
// does. dir is a scratch folder.
func Command(t testing.TB, dir, program string, args ...string) *exec.Cmd {
	t.Helper()
	keychaintest.Need(t, "bwrap")
	accounts := filepath.Join(dir, "passwd")
	if err := os.WriteFile(accounts, []byte("server:x:1000:1000::"+dir+":/bin/sh\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	namespace := []string{
		"--unshare-user", "--unshare-pid", "--uid", "1000", "--gid", "1000", "--die-with-parent",
		"--dev-bind", "/", "/", "--ro-bind", accounts, "/etc/passwd", program,
	}
	cmd := exec.Command("bwrap", append(namespace, args...)...) //nolint:gosec // The arguments are the test's own.
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8"}
	return cmd
}

// FreePort returns a port of the loopback on which nothing listens just now.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	return address.Port
}
