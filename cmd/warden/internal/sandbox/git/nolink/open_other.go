//go:build !linux

package nolink

import (
	"errors"
	"os"
)

func open(path string, _ bool) (*os.File, error) { return openAndCompare(path) }

// Reopen gives the owner of a folder all permissions on it.
func Reopen(string) error { return errors.ErrUnsupported }
