// Package sandbox describes what a command finds in a sandbox, where the keychain, Warden's files and the network are
// out of its reach.
//
// The packages view, guard and agent decide what is in a [Plan]. They name no mechanism. The packages bwrap, trap and
// network carry it out on Linux.
package sandbox

import (
	"errors"
	"os"
)

const (
	// Dir holds Warden's own files inside the sandbox.
	Dir = "/run/warden"
	// BrokerSocket is where `warden mcp` and `warden call` reach the run's broker.
	BrokerSocket = Dir + "/broker.sock"
	// SigningSocket is the agent that signs for git, in a run that has a signing preset.
	SigningSocket = Dir + "/signing.sock"
)

// ErrUnavailable means that this machine has no sandbox to offer.
var ErrUnavailable = errors.New("there is no sandbox here")

// IsInside reports whether this process is in a sandbox. Outside one, only root could make BrokerSocket.
func IsInside() bool {
	_, err := os.Lstat(BrokerSocket)
	return err == nil
}
