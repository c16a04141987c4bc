//go:build darwin || windows

package keychain

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"

	"github.com/zalando/go-keyring"
)

const unlockHint = "security unlock-keychain"

// FindSessionBus reports that this platform has no session bus.
func FindSessionBus() bool { return false }

// SurvivesStrippedEnvironment reports that no variable is needed to find the keychain.
func SurvivesStrippedEnvironment() bool { return true }

// connect returns a probe that knows only the platform. Credential Manager never prompts.
// On macOS, `security` waits while a prompt shows, and fails at once where none can.
func connect() (probe, error) {
	return func() keychainState {
		if runtime.GOOS == "darwin" {
			return prompting
		}
		return silent
	}, nil
}

// checkUnlocked finds nothing, since these platforms say that they are locked only by failing an operation.
func checkUnlocked() error { return nil }

// When the keychain stays locked, macOS's `security` exits with the low byte of one of its error codes.
const (
	exitInteractionNotAllowed = 36
	exitAuthFailed            = 51
	exitUserCanceled          = 128
)

// classify turns an operation's failure into an ErrLocked or an ErrUnreachable.
func classify(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		switch exit.ExitCode() {
		case exitInteractionNotAllowed, exitAuthFailed, exitUserCanceled:
			return errLocked
		}
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// itemExists takes a keychain that stays locked to mean that the item is there.
func itemExists(service, name string) bool {
	_, err := keyring.Get(service, name)
	return err == nil || errors.Is(classify(err), ErrLocked)
}
