package ui

import (
	"os"

	"golang.org/x/sys/windows"
)

// isRaw reports whether stderr is a console that passes on each key, and not whole lines.
func isRaw() bool {
	var mode uint32
	err := windows.GetConsoleMode(windows.Stdin, &mode)
	return err == nil && mode&windows.ENABLE_LINE_INPUT == 0 && IsTerminal(os.Stderr)
}
