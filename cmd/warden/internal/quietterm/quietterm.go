// Package quietterm stops bubbletea's init from querying the terminal, which
// stalls every command for 5 s if nothing answers.
//
// The query is skipped under TERM=dumb. Go initialises the packages that are
// ready in order of their paths; this one needs only os, so it is ready, and
// done, before the os/signal that bubbletea waits for.
package quietterm

import "os"

var term, wasSet = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// Restore puts TERM back. Call it first in main.
func Restore() {
	if wasSet {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
