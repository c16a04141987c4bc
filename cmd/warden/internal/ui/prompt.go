package ui

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/warden/warden/keychain"
)

// IsTerminal reports whether file is one.
func IsTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Interactive reports whether a person can be asked.
func Interactive() bool { return IsTerminal(os.Stdin) && IsTerminal(os.Stderr) }

var answers = bufio.NewReaderSize(os.Stdin, 64)

// Confirm asks a question whose default is no.
func Confirm(question string) bool {
	fmt.Fprint(os.Stderr, Lines(question), " [y/N] ")
	line, _ := answers.ReadString('\n')
	line = strings.ToLower(strings.TrimSpace(line))
	return line == "y" || line == "yes"
}

// ReadSecret takes the value of the secret called name from a hidden prompt, or else from stdin.
func ReadSecret(name string) (keychain.Secret, error) {
	if !IsTerminal(os.Stdin) {
		return keychain.ReadSecret(os.Stdin)
	}
	// A signal must not end the process while the terminal is raw.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)

	fd := int(os.Stdin.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return keychain.Secret{}, err
	}
	fmt.Fprintf(os.Stderr, "%sValue for %s (hidden): ", markPastes, name)
	typed, err := readHiddenUntil(signals)
	fmt.Fprint(os.Stderr, unmarkPastes, "\r\n")
	if err = errors.Join(err, term.Restore(fd, state)); err != nil {
		return keychain.Secret{}, err
	}
	return keychain.ReadSecret(bytes.NewReader(typed))
}

const (
	markPastes, unmarkPastes = "\x1b[?2004h", "\x1b[?2004l"
	pasteStart, pasteEnd     = "\x1b[200~", "\x1b[201~"
	ctrlC, ctrlD, ctrlU      = 3, 4, 21
	backspace, del           = 8, 127
)

var errCancelled = errors.New("cancelled; nothing was stored")

// readHiddenUntil gives up at a signal. The read of stdin is then still under way, so the command must end.
func readHiddenUntil(signals <-chan os.Signal) ([]byte, error) {
	type result struct {
		typed []byte
		err   error
	}
	done := make(chan result, 1)
	go func() {
		typed, err := readHidden(os.Stdin)
		done <- result{typed, err}
	}()
	select {
	case r := <-done:
		return r.typed, r.err
	case <-signals:
		return nil, errCancelled
	}
}

// readHidden reads up to an Enter that a person pressed. term.ReadPassword
// would stop at a pasted key's first line, and leave the rest to the shell.
func readHidden(terminal io.Reader) ([]byte, error) {
	in := bufio.NewReaderSize(terminal, 2*keychain.MaxSecretBytes)
	var value []byte
	for pasting, previous := false, byte(0); ; {
		c, err := in.ReadByte()
		switch {
		case err != nil || c == ctrlC:
			return nil, errCancelled
		case c == ctrlD:
			return value, nil
		case c == ctrlU:
			value = nil
		case c == backspace || c == del:
			_, size := utf8.DecodeLastRune(value)
			value = value[:len(value)-size]
		case c == '\r' || c == '\n':
			if c == '\r' || previous != '\r' {
				value = append(value, '\n')
			}
			// In a terminal that does not mark pastes, more text is already waiting.
			if !pasting && in.Buffered() == 0 {
				return typedText(value)
			}
		default:
			value = append(value, c)
			if before, ok := bytes.CutSuffix(value, []byte(pasteStart)); ok {
				value, pasting = before, true
			} else if before, ok := bytes.CutSuffix(value, []byte(pasteEnd)); ok {
				value, pasting = bytes.TrimSuffix(before, []byte("\n")), false
			}
		}
		previous = c
	}
}

func typedText(value []byte) ([]byte, error) {
	if bytes.ContainsRune(value, '\x1b') {
		return nil, errors.New("the value has an arrow or function key in it; nothing was stored, so enter it again")
	}
	return value, nil
}
