//go:build unix

package ui

import "golang.org/x/sys/unix"

// isRaw reports whether stderr is a terminal that passes on each key, and not whole lines.
func isRaw() bool {
	settings, err := unix.IoctlGetTermios(unix.Stderr, readTermios)
	return err == nil && settings.Lflag&unix.ICANON == 0
}
