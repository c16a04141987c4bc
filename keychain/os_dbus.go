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

// FindSessionBus looks for the user's message bus and, since MCP clients strip
// the environment, puts its address back there. Without an address the
// libraries would launch a bus of their own, so call this before any of them.
func FindSessionBus() bool {
	if address := os.Getenv(busVariable); address != "" && address != "autolaunch:" {
		return true
	}
	for _, dir := range []string{os.Getenv("XDG_RUNTIME_DIR"), standardRuntimeDir()} {
		socket := filepath.Join(dir, "bus")
		if info, err := os.Stat(socket); err == nil && filepath.IsAbs(dir) && info.Mode().Type() == os.ModeSocket {
			return os.Setenv(busVariable, "unix:path="+dbus.EscapeBusAddressValue(socket)) == nil
		}
	}
	return false
}

func standardRuntimeDir() string { return "/run/user/" + strconv.Itoa(os.Getuid()) }

// SurvivesStrippedEnvironment reports whether a process with no variables would find the same keychain.
func SurvivesStrippedEnvironment() bool {
	return strings.HasPrefix(os.Getenv(busVariable), "unix:path="+standardRuntimeDir()+"/bus")
}

func openService() (*secretservice.SecretService, error) {
	if !FindSessionBus() {
		return nil, fmt.Errorf("%w: there is no session bus; log in to a desktop session", ErrUnreachable)
	}
	service, err := secretservice.NewSecretService()
	if err != nil {
		return nil, fmt.Errorf("%w: the session bus does not answer (%w); log in to a desktop session", ErrUnreachable, err)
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
	return func() state {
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

// ready asks whether the keyring is locked, which, unlike a read, never prompts.
func ready() error {
	service, err := openService()
	if err != nil {
		return err
	}
	var locked bool
	if err := service.GetLoginCollection().StoreProperty("org.freedesktop.Secret.Collection.Locked", &locked); err != nil {
		return fmt.Errorf("%w: no keyring answers on the session bus (%w); start gnome-keyring, KWallet or KeePassXC", ErrUnreachable, err)
	}
	if locked {
		return errLocked
	}
	return nil
}

func explain(err error) error {
	if cause := ready(); cause != nil {
		return cause
	}
	if strings.HasPrefix(err.Error(), "failed to unlock") { // go-keyring has no type for this
		return fmt.Errorf("%w: the user refused its prompt", ErrUnreachable)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// exists searches by attributes, which works on a locked keyring too.
func exists(serviceName, name string) bool {
	service, err := openService()
	if err != nil {
		return false
	}
	found, err := service.SearchItems(service.GetLoginCollection(), map[string]string{"service": serviceName, "username": name})
	return err == nil && len(found) > 0
}
