//go:build !linux

package nolink

import "os"

func open(path string, _ bool) (*os.File, error) { return openAndCompare(path) }
