//go:build !linux

package run

import (
	"github.com/warden/warden/cmd/warden/internal/sandbox/bwrap"
	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
)

func (*run) inSandbox() (process.Exit, error) { return process.Exit{}, bwrap.Check() }
