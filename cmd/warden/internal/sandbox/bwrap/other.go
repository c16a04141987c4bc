//go:build !linux

package bwrap

import (
	"fmt"
	"runtime"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// Check says that there is no sandbox on this system.
func Check() error { return fmt.Errorf("%w on %s", sandbox.ErrUnavailable, runtime.GOOS) }

// Probe fails as Check does.
func Probe() error { return Check() }

// Init fails as Check does.
func Init([]string) error { return Check() }

// ServeMounts fails as Check does.
func ServeMounts() error { return Check() }
