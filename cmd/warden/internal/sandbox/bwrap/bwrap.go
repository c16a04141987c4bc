// Package bwrap carries out a sandbox's plan on Linux, with bubblewrap.
//
// The sandbox's first process is Warden itself, as [Init]. It makes sockets inside and hands them out, installs the
// trap, and starts the command. So nothing relays: the host accepts on the sandbox's own listeners.
package bwrap

// InitCommand is the hidden subcommand that calls Init.
const InitCommand = "__init"

// MountCommand is the hidden subcommand that calls ServeMounts.
const MountCommand = "__mount"
