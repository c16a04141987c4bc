//go:build !darwin && !windows

package keychain

import (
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

func connect() (*secretservice.SecretService, error) {
	if !FindSessionBus() {
		return nil, fmt.Errorf("%w: there is no session bus; log in to a desktop session", ErrUnreachable)
	}
	service, err := secretservice.NewSecretService()
	if err != nil {
		return nil, fmt.Errorf("%w: the session bus does not answer (%w); log in to a desktop session", ErrUnreachable, err)
	}
	return service, nil
}

// ready asks whether the keyring is locked, which, unlike a read, never prompts.
func ready() error {
	service, err := connect()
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
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

// exists searches by attributes, which works on a locked keyring too.
func exists(serviceName, name string) bool {
	service, err := connect()
	if err != nil {
		return false
	}
	found, err := service.SearchItems(service.GetLoginCollection(), map[string]string{"service": serviceName, "username": name})
	return err == nil && len(found) > 0
}
