package ui

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// IsTerminal reports whether file is a terminal.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Interactive reports whether a person can be asked.
func Interactive() bool { return IsTerminal(os.Stdin) && IsTerminal(os.Stderr) }

// answers is shared by all questions, so that what one read ahead is there for the next.
var answers = bufio.NewReaderSize(os.Stdin, 64)

// Confirm asks a question. Anything but a yes is a no, and so is a failure to read the answer.
func Confirm(question string) bool {
	fmt.Fprint(os.Stderr, Lines(question), " [y/N] ")
	line, _ := answers.ReadString('\n')
	line = strings.ToLower(strings.TrimSpace(line))
	return line == "y" || line == "yes"
}
