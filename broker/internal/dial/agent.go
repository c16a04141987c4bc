package dial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// Agent connects to the user's ssh-agent: at socket, or if that is "", at the first of the usual places that answers.
// Many clients start Warden with no SSH_AUTH_SOCK.
func Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	if socket != "" {
		return openAgent(ctx, socket)
	}
	failure := errors.New("SSH_AUTH_SOCK is not set")
	if named := os.Getenv("SSH_AUTH_SOCK"); named != "" {
		conn, err := openAgent(ctx, named)
		if err == nil {
			return conn, nil
		}
		failure = err
	}
	for _, usual := range usualAgents() {
		if conn, err := openAgent(ctx, usual); err == nil {
			return conn, nil
		}
	}
	return nil, fmt.Errorf("no ssh-agent is at a usual place, and %w", failure)
}
