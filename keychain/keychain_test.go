//go:build linux

package keychain_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/keychaintest"
)

func TestSecretPrintsAsAPlaceholder(t *testing.T) {
	secret := keychain.NewSecret("hunter2")
	holder := struct {
		Exported keychain.Secret
		hidden   keychain.Secret
	}{secret, secret}
	var out bytes.Buffer
	for _, value := range []any{secret, &secret, holder, &holder} {
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]q %[1]x\n", value)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", value)
		if err := json.NewEncoder(&out).Encode(value); err != nil {
			t.Fatal(err)
		}
	}
	for line := range strings.Lines(out.String()) {
		if strings.Contains(line, "hunter2") || strings.Contains(line, "68756e74") || !strings.Contains(line, "[secret]") {
			t.Error(line)
		}
	}
}

func TestReadSecret(t *testing.T) {
	for given, want := range map[string]string{
		"a\n": "a", "a\r\n": "a", "a\n\n": "a\n", "a\nb\n": "a\nb", " a ": " a ", "\uFEFFa\r\n": "a", "\xff\xfea\x00\n\x00": "a",
		"": "", "\n": "", " \r\n": "", "a\xff": "", strings.Repeat("a", keychain.MaxSecretBytes+1): "",
	} {
		if got, err := keychain.ReadSecret(strings.NewReader(given)); got.Reveal() != want || (err == nil) != (want != "") {
			t.Errorf("%.20q: got %.20q, %v", given, got.Reveal(), err)
		}
	}
}

func put(t *testing.T, store *keychain.Store, name, value string) {
	t.Helper()
	if err := store.Put(name, keychain.Entry{Value: keychain.NewSecret(value)}); err != nil {
		t.Error(err)
	}
}

func expectValue(t *testing.T, store *keychain.Store, name, want string) {
	t.Helper()
	if entry, err := store.Get(name); err != nil || entry.Value.Reveal() != want {
		t.Errorf("%s: got %d bytes, %v", name, len(entry.Value.Reveal()), err)
	}
}

func expectError(t *testing.T, store *keychain.Store, name string, want error) {
	t.Helper()
	if _, err := store.Get(name); !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", name, err, want)
	}
}

// One test, because godbus keeps one session connection for the process.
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
	if err := store.Delete("big"); err != nil || keyring.Items() != 1 {
		t.Errorf("after Delete: %v, %d items", err, keyring.Items())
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

func TestFileStore(t *testing.T) {
	path, key := filepath.Join(t.TempDir(), "secrets.age"), filepath.Join(t.TempDir(), "new", "key")
	if err := keychain.CreateFile(path, key); err != nil {
		t.Fatal(err)
	}
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() { put(t, keychain.File(path, key), fmt.Sprint(i), fmt.Sprint("value-", i)) })
	}
	writers.Wait()
	store := keychain.File(path, key)
	for i := range 8 {
		expectValue(t, store, fmt.Sprint(i), fmt.Sprint("value-", i))
	}
	expectError(t, store, "other", keychain.ErrMissing)
	if sealed, _ := os.ReadFile(path); !bytes.HasPrefix(sealed, []byte("age-encryption.org/v1")) || bytes.Contains(sealed, []byte("value-")) {
		t.Error("the file is not sealed with age")
	}
	if err := keychain.CreateFile(path, key+"2"); err == nil {
		t.Error("another key was accepted for the store")
	}
	expectValue(t, store, "0", "value-0")
}
