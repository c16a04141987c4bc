//go:build !linux

package sandbox

import (
	"fmt"
	"os"
	"runtime"
)

// Check says that there is no sandbox on this platform.
func Check() error { return fmt.Errorf("%w on %s", ErrUnavailable, runtime.GOOS) }

// Run fails as Check does.
func Run(Spec) (Exit, error) { return Exit{}, Check() }

// Inside fails as Check does.
func Inside([]string) (Exit, error) { return Exit{}, Check() }

func restoreDefault(os.Signal) {}
