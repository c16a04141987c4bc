//go:build !linux

package stdio

import (
	"io"
	"os"
)

// StdinIsPolled says that waiting for Stdin takes no processor.
const StdinIsPolled = false

// Stdin returns standard input.
func Stdin() io.Reader { return os.Stdin }
