//go:build !darwin && !windows

package keychain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/godbus/dbus/v5"
	secretservice "github.com/zalando/go-keyring/secret_service"
)

const (
	unlockHint  = "log in to the desktop, or open Passwords and Keys"
	busVariable = "DBUS_SESSION_BUS_ADDRESS"
	busName     = "org.freedesktop.secrets"
)

// FindSessionBus reports whether the user has a message bus. Since MCP clients strip the environment, it puts the bus's
// address back there. Without an address the libraries would launch a bus of their own, so the caller must call this
// before any of them, and use none if it returns false.
func FindSessionBus() bool {
	address := os.Getenv(busVariable)
	if address != "" && address != "autolaunch:" {
		return true
	}
	for _, dir := range []string{os.Getenv("XDG_RUNTIME_DIR"), standardRuntimeDir()} {
		socket := filepath.Join(dir, "bus")
		if filepath.IsAbs(socket) && isSocket(socket) {
			err := os.Setenv(busVariable, "unix:path="+dbus.EscapeBusAddressValue(socket))
			return err == nil
		}
	}
	return false
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == os.ModeSocket
}

func standardRuntimeDir() string { return "/run/user/" + strconv.Itoa(os.Getuid()) }

// SurvivesStrippedEnvironment reports whether a process with no variables would find the same keychain.
func SurvivesStrippedEnvironment() bool {
	return strings.HasPrefix(os.Getenv(busVariable), "unix:path="+standardRuntimeDir()+"/bus")
}

func openService() (*secretservice.SecretService, error) {
	const advice = "log in to a desktop session"
	if !FindSessionBus() {
		return nil, fmt.Errorf("%w: there is no session bus; %s", ErrUnreachable, advice)
	}
	service, err := secretservice.NewSecretService()
	if err != nil {
		return nil, fmt.Errorf("%w: the session bus does not answer (%w); %s", ErrUnreachable, err, advice)
	}
	return service, nil
}

// connect returns a probe of the program that is the keyring now. If that program
// answers other questions while an operation waits, it is waiting for a person.
func connect() (probe, error) {
	service, err := openService()
	if err != nil {
		return nil, err
	}
	// With no owner yet, the operation itself makes the bus start a keyring.
	owner := busName
	_ = service.BusObject().Call("org.freedesktop.DBus.GetNameOwner", 0, busName).Store(&owner)
	program := service.Object(owner, "/org/freedesktop/secrets")
	return func() keychainState {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		// A ping would not do: a library's thread answers that for a program that hangs.
		const get = "org.freedesktop.DBus.Properties.Get"
		err := program.CallWithContext(ctx, get, 0, "org.freedesktop.Secret.Service", "Collections").Err
		switch {
		case err == nil:
			return prompting
		case ctx.Err() != nil:
			return silent
		default:
			return gone
		}
	}, nil
}

// checkUnlocked asks whether the keyring is locked, which, unlike a read, never prompts.
func checkUnlocked() error {
	service, err := openService()
	if err != nil {
		return err
	}
	var locked bool
	err = service.GetLoginCollection().StoreProperty("org.freedesktop.Secret.Collection.Locked", &locked)
	if err != nil {
		const advice = "start gnome-keyring, KWallet or KeePassXC"
		return fmt.Errorf("%w: no keyring answers on the session bus (%w); %s", ErrUnreachable, err, advice)
	}
	if locked {
		return errLocked
	}
	return nil
}

// classify turns an operation's failure into an ErrLocked or an ErrUnreachable.
func classify(err error) error {
	if cause := checkUnlocked(); cause != nil {
		return cause
	}
	if strings.HasPrefix(err.Error(), "failed to unlock") { // go-keyring has no error type for this.
		return fmt.Errorf("%w: the user refused its prompt", ErrUnreachable)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// itemExists searches by attributes, which works on a locked keyring too.
func itemExists(homeService, name string) bool {
	service, err := openService()
	if err != nil {
		return false
	}
	attributes := map[string]string{"service": homeService, "username": name}
	found, err := service.SearchItems(service.GetLoginCollection(), attributes)
	return err == nil && len(found) > 0
}
