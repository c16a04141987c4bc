//go:build unix

package dial

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// usualAgents lists where desktops and password managers put their agents. A sandbox has a runtime folder and a home
// of its own, so it can plant a socket at none of these. No folder that it may share, such as a project, is searched.
func usualAgents() []string {
	home, _ := os.UserHomeDir() // Without one, its paths are not absolute, and are refused.
	if runtime.GOOS == "darwin" {
		launchd, _ := filepath.Glob("/private/tmp/com.apple.launchd.*/Listeners") // The pattern is sound.
		return append(launchd, filepath.Join(home, "Library/Group Containers/2BUA8C4S2C.com.1password/t/agent.sock"))
	}
	run := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Getuid()))
	var sockets []string
	for _, name := range []string{"gcr/ssh", "keyring/ssh", "ssh-agent.socket", "openssh_agent"} {
		sockets = append(sockets, filepath.Join(run, name))
	}
	// gpg-agent comes last, since systemd often has its socket open although nobody keeps a key there.
	return append(sockets, filepath.Join(home, ".1password/agent.sock"), filepath.Join(run, "gnupg/S.gpg-agent.ssh"))
}

// openAgent connects only to a socket that is the user's own.
func openAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	if !filepath.IsAbs(socket) {
		return nil, fmt.Errorf("the agent's socket %s is not an absolute path", socket)
	}
	path, err := filepath.EvalSymlinks(socket)
	if err != nil {
		return nil, err
	}
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	owner, hasOwner := info.Sys().(*syscall.Stat_t)
	if info.Mode().Type() != fs.ModeSocket || !hasOwner || int(owner.Uid) != os.Getuid() {
		return nil, fmt.Errorf("%s is not a socket of this user's", socket)
	}
	var dialer net.Dialer
	return dialer.DialContext(ctx, "unix", path)
}
