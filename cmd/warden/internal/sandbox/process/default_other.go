//go:build !linux

package process

import "os"

// restoreDefault has nothing to undo, since only the sandbox ignores signals.
func restoreDefault(os.Signal) {}
