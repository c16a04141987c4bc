package process

import "os"

var userSignals []os.Signal

// hasKeyboard is true because a console sends Ctrl-C to every process on it.
func hasKeyboard() bool { return true }
