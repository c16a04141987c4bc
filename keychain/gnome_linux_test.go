package keychain_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/keychaintest"
)

// This is all one test, because godbus keeps one session connection for the process.
func TestGnomeKeyring(t *testing.T) {
	bus := keychaintest.NewBus(t)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", "")
	t.Setenv("XDG_RUNTIME_DIR", bus.Dir)
	store := keychain.OS("/a")
	expectError(t, store, "k", keychain.ErrUnreachable)

	keyring := bus.StartKeyring()
	expectError(t, store, "k", keychain.ErrMissing)
	pem := strings.Repeat("é-a line of a long key\n", 600)
	for _, value := range []string{pem, pem + "2", "short"} {
		put(t, store, "k", value)
		expectValue(t, store, "k", value)
	}
	if count := keyring.Items(); count != 1 {
		t.Errorf("%d items are left of a rotated secret", count)
	}
	expectError(t, keychain.OS("/b"), "k", keychain.ErrMissing)
	put(t, store, "big", pem)
	if err := store.Delete("big"); err != nil {
		t.Error(err)
	}
	if count := keyring.Items(); count != 1 {
		t.Errorf("%d items are left after a long secret was deleted", count)
	}
	if err := store.PutState("root", 1); err != nil {
		t.Fatal(err)
	}

	_ = keyring.Process.Signal(syscall.SIGSTOP)
	expectError(t, store, "k", keychain.ErrUnreachable)
	_ = keyring.Process.Signal(syscall.SIGCONT)
	expectValue(t, store, "k", "short")

	keyring.Lock()
	expectError(t, store, "k", keychain.ErrLocked)
	if !keychain.InOS("/a", "root") || keychain.InOS("/b", "root") {
		t.Error("a locked keyring must still say which homes it holds")
	}
	keyring.Stop()
	bus.StartKeyring()
	expectValue(t, store, "k", "short")
}
