package dial

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
)

// Agent connects to the user's ssh-agent: at socket, or if that is "", at the usual place.
func Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	socket = cmp.Or(socket, os.Getenv("SSH_AUTH_SOCK"))
	if socket == "" {
		return nil, errors.New("SSH_AUTH_SOCK is not set")
	}
	var dialer net.Dialer
	return dialer.DialContext(ctx, "unix", socket)
}
