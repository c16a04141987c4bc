package kind

import (
	"context"
	"crypto/tls"
	"net"
)

// Run is what a kind is given to serve the programs of one `warden run`.
type Run struct {
	Door Door
	// Presets are the kind's own that the run serves, as they are at its start, in order of preference.
	Presets []*Preset
	// Certificate is valid for each preset's TLSHost, and is signed by the authority that the run's programs trust.
	Certificate *tls.Certificate
	// Tell gives the user a hint that no program can be given. Each is shown once.
	Tell func(error)
	// HTTPSRemote returns the URL at which another of the run's presets serves the git repository that has path on
	// host, or "" if none does.
	HTTPSRemote func(host, path string) string
}

// Service is how a kind serves the programs in one sandbox. Each part is optional.
type Service struct {
	// Places are where programs' connections end in Warden, and no longer lead out.
	Places []Place
	// Serve answers a connection to the address of one of Places. It must return soon after ctx ends, and not before
	// its requests have. The caller closes conn.
	Serve func(ctx context.Context, address string, conn net.Conn)
	// Furnish adds the files that programs need. It changes nothing on disk.
	Furnish func(Files)
	// Variables are set for the command, but for those that the user passes in.
	Variables map[string]string
}

// Place is one address at which a preset is served.
type Place struct {
	Preset string
	// Address is a host in lower case, and a port. The host need not exist outside the sandbox.
	Address string
}

// Files are those that the command will find.
type Files interface {
	// Read returns a file of this machine's, if the command could read it too and no run could have written it.
	Read(path string) (content []byte, isShown bool)
	// Replace shows content in place of such a file, or as a new one in such a folder. why is a short reason.
	Replace(path string, content []byte, why string)
	// Add shows a new file in Warden's own folder, and returns its path.
	Add(name string, content []byte, why string) string
}
