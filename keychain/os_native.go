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
	return func() state {
		if runtime.GOOS == "darwin" {
			return prompting
		}
		return silent
	}, nil
}

func ready() error { return nil }

// macOS's `security` exits with the low byte of errSecInteractionNotAllowed,
// errSecAuthFailed or errSecUserCanceled when the keychain stays locked.
func explain(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		switch exit.ExitCode() {
		case 36, 51, 128:
			return errLocked
		}
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

func exists(service, name string) bool {
	_, err := keyring.Get(service, name)
	return err == nil || errors.Is(explain(err), ErrLocked)
}
