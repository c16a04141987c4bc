package approval

import (
	"os"
	"os/exec"
)

// SharedTemp is on Windows the user's own, and its folders inherit the profile's access list.
func SharedTemp() string { return os.TempDir() }

func systemFolder() string { return os.Getenv("SystemRoot") }

func isPrivate(os.FileInfo) bool { return true }

func stopAsGroup(*exec.Cmd) {}
