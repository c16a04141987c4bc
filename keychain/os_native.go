//go:build darwin || windows

package keychain

import (
	"errors"
	"fmt"
	"os/exec"

	"github.com/zalando/go-keyring"
)

const unlockHint = "security unlock-keychain"

// FindSessionBus reports that this platform has no session bus.
func FindSessionBus() bool { return false }

// SurvivesStrippedEnvironment reports that no variable is needed to find the keychain.
func SurvivesStrippedEnvironment() bool { return true }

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
