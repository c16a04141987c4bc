// Package sandbox starts a command under bubblewrap, where the keychain,
// Warden's files and the network are out of its reach.
package sandbox

import (
	"errors"
	"os"
	"path/filepath"
)

// Inside the sandbox, Dir holds these. Only root could make it anywhere else, so it also tells a process that it is inside.
const (
	Dir          = "/run/warden"
	ProxySocket  = "proxy.sock"
	BrokerSocket = "broker.sock"
	// ProxyAddress is where the command finds the proxy, on a loopback of its own.
	ProxyAddress = "127.0.0.1:48765"
	// InsideCommand is the hidden subcommand that calls Inside.
	InsideCommand = "__inside"
)

// ErrUnavailable means that this machine has no sandbox to offer.
var ErrUnavailable = errors.New("there is no sandbox here")

// IsInside reports whether this process is in a sandbox.
func IsInside() bool {
	_, err := os.Lstat(filepath.Join(Dir, BrokerSocket))
	return err == nil
}

// Spec describes one sandbox.
type Spec struct {
	Command []string
	Env     []string
	// Folder is where the command starts, and decides the project's folder.
	Folder string
	// Shared is the host's folder that appears as Dir.
	Shared string
	Write  []string
	// Private are Warden's own files. They are hidden, and no writable folder may contain them.
	Private []string
	// Trusted are files that Warden runs or believes. They stay read-only.
	Trusted []string
	// Forward lists loopback addresses that lead to the proxy, since some programs never send those to one.
	Forward []string
}

// Exit is how the command ended.
type Exit struct {
	Code   int
	Signal os.Signal // nil unless one killed it
	// Notes say what was set aside afterwards.
	Notes []string
}
