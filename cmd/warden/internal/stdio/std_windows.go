package stdio

import "os"

// Standard returns a Conn on stdin and stdout.
func Standard() *Conn { return New(os.Stdin, os.Stdout) }
