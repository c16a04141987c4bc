package ui

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/warden/warden/keychain"
)

// ReadSecret takes the value of the secret called name from a hidden prompt, or else from stdin. If it fails, the
// command must end, since a read of the terminal may still be under way.
func ReadSecret(name string) (keychain.Secret, error) {
	if !IsTerminal(os.Stdin) {
		return keychain.ReadSecret(os.Stdin)
	}
	typed, err := promptHidden(os.Stdin, "Value for "+name+" (hidden): ")
	if err != nil {
		return keychain.Secret{}, err
	}
	return keychain.ReadSecret(bytes.NewReader(typed))
}

// promptHidden returns what is typed or pasted on terminal, with its line end.
func promptHidden(terminal *os.File, prompt string) ([]byte, error) {
	// A signal must not end the process while the terminal is raw.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)

	fd := int(terminal.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(os.Stderr, markPastes, prompt)
	typed, err := readHiddenUntil(terminal, signals)
	fmt.Fprint(os.Stderr, unmarkPastes, "\r\n")
	return typed, errors.Join(err, term.Restore(fd, state))
}

// After markPastes, a terminal sends pasteStart and pasteEnd around pasted text.
const (
	markPastes   = "\x1b[?2004h"
	unmarkPastes = "\x1b[?2004l"
	pasteStart   = "\x1b[200~"
	pasteEnd     = "\x1b[201~"
)

// These are the bytes that a raw terminal sends for keys.
const (
	ctrlC     = 3
	ctrlD     = 4
	backspace = 8
	ctrlU     = 21
	del       = 127
)

var errCancelled = errors.New("cancelled; nothing was stored")

// readHiddenUntil gives up at a signal, and leaves its read under way.
func readHiddenUntil(terminal io.Reader, signals <-chan os.Signal) ([]byte, error) {
	type result struct {
		typed []byte
		err   error
	}
	done := make(chan result, 1)
	go func() {
		typed, err := readHidden(terminal)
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
	var previous byte
	pasting := false
	for {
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
			endsCRLF := previous == '\r' && c == '\n'
			if !endsCRLF {
				value = append(value, '\n')
			}
			// A terminal that does not mark pastes gives one away by having more text ready.
			if !pasting && in.Buffered() == 0 {
				return typedText(value)
			}
		default:
			value = append(value, c)
			if before, ok := bytes.CutSuffix(value, []byte(pasteStart)); ok {
				value = before
				pasting = true
			} else if before, ok := bytes.CutSuffix(value, []byte(pasteEnd)); ok {
				value = bytes.TrimSuffix(before, []byte("\n"))
				pasting = false
			}
		}
		previous = c
	}
}

// typedText refuses a value with a key's escape sequence in it, which the person could not see to correct.
func typedText(value []byte) ([]byte, error) {
	if bytes.ContainsRune(value, '\x1b') {
		return nil, errors.New("the value has an arrow or function key in it; nothing was stored, so enter it again")
	}
	return value, nil
}
