package approval

import (
	"os"
	"os/exec"
)

// On Windows the temporary folder is the user's own, and folders inherit the profile's access list.
func sharedTemp() string { return os.TempDir() }

func systemFolder() string { return os.Getenv("SystemRoot") }

func isPrivate(os.FileInfo) bool { return true }

func stopAsGroup(*exec.Cmd) {}
