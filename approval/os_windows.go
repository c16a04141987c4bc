package approval

import (
	"os"
	"os/exec"
)

// SharedTemp returns a folder for sockets. On Windows it is the user's own.
func SharedTemp() string { return os.TempDir() }

func systemFolder() string { return os.Getenv("SystemRoot") }

// isPrivate has no mode to check: a folder inherits the access list of the user's profile.
func isPrivate(os.FileInfo) bool { return true }

// stopAsGroup does nothing, so cancelling a command ends only its own process.
func stopAsGroup(*exec.Cmd) {}
