package ui

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/warden/warden/keychain"
)

// Person is whoever runs the command. It implements setup.Person, which has the contract of each method.
type Person struct{}

// Say is the function of that name.
func (Person) Say(messages ...string) { Say(messages...) }

// ReadSecret is the function of that name.
func (Person) ReadSecret(name string) (keychain.Secret, error) { return ReadSecret(name) }

// CanAsk is Interactive.
func (Person) CanAsk() bool { return Interactive() }

// Confirm takes no answer from a pipe.
func (Person) Confirm(question string) bool { return Interactive() && Confirm(question) }

// Ask takes a failure to read the answer for an empty one.
func (Person) Ask(question string) string {
	if !Interactive() {
		return ""
	}
	fmt.Fprint(os.Stderr, Lines(question), " ")
	line, _ := answers.ReadString('\n')
	return strings.TrimSpace(line)
}

// AskHidden reads the terminal itself, since stdin may hold a secret's value.
func (Person) AskHidden(question string) (string, error) {
	terminal := os.Stdin
	if !IsTerminal(terminal) {
		var err error
		if terminal, err = openTerminal(); err != nil {
			return "", errors.New("there is no terminal to ask on")
		}
		defer terminal.Close()
	}
	typed, err := promptHidden(terminal, Lines(question)+" (hidden): ")
	return strings.TrimSuffix(string(typed), "\n"), err
}

func openTerminal() (*os.File, error) {
	if !IsTerminal(os.Stderr) {
		return nil, errors.ErrUnsupported // The question would not be seen.
	}
	if runtime.GOOS == "windows" {
		return os.OpenFile("CONIN$", os.O_RDWR, 0)
	}
	return os.OpenFile("/dev/tty", os.O_RDWR, 0)
}
