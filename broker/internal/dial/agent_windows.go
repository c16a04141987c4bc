package dial

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

const pipePrefix = `\\.\pipe\`

// usualAgents has the pipe of OpenSSH's service, which 1Password serves too.
func usualAgents() []string { return []string{pipePrefix + "openssh-ssh-agent"} }

func openAgent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	if pipe := filepath.FromSlash(socket); strings.HasPrefix(pipe, pipePrefix) {
		// Overlapped, a read ends when the pipe is closed.
		return os.OpenFile(pipe, os.O_RDWR|windows.O_FILE_FLAG_OVERLAPPED, 0) //nolint:gosec // The user named it.
	}
	var dialer net.Dialer
	return dialer.DialContext(ctx, "unix", socket)
}
