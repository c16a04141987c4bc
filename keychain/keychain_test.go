package keychain_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/warden/warden/keychain"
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
		leaks := strings.Contains(line, "hunter2") || strings.Contains(line, hex.EncodeToString([]byte("hunt")))
		if leaks || !strings.Contains(line, "[secret]") {
			t.Error(line)
		}
	}
}

func TestReadSecret(t *testing.T) {
	for given, want := range map[string]string{
		"a\n":                 "a",
		"a\r\n":               "a",
		"a\n\n":               "a\n",
		"a\nb\n":              "a\nb",
		" a ":                 " a ", //nolint:gocritic // The spaces are part of the value.
		"\uFEFFa\r\n":         "a",
		"\xff\xfea\x00\n\x00": "a",
	} {
		got, err := keychain.ReadSecret(strings.NewReader(given))
		if err != nil || got.Reveal() != want {
			t.Errorf("%q: got %q, %v", given, got.Reveal(), err)
		}
	}
	for _, given := range []string{"", "\n", " \r\n", "a\xff", strings.Repeat("a", keychain.MaxSecretBytes+1)} {
		got, err := keychain.ReadSecret(strings.NewReader(given))
		if err == nil || got.Reveal() != "" {
			t.Errorf("%.20q was taken as %.20q", given, got.Reveal())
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
	entry, err := store.Get(name)
	if err != nil || entry.Value.Reveal() != want {
		t.Errorf("%s: got %d bytes, %v", name, len(entry.Value.Reveal()), err)
	}
}

func expectError(t *testing.T, store *keychain.Store, name string, want error) {
	t.Helper()
	if _, err := store.Get(name); !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", name, err, want)
	}
}

func TestFileStore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secrets.age")
	key := filepath.Join(t.TempDir(), "new", "key")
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
	sealed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.HasPrefix(sealed, []byte("age-encryption.org/v1")) || bytes.Contains(sealed, []byte("value-")) {
		t.Error("the file is not sealed with age")
	}

	otherKey := key + "2"
	if err := keychain.CreateFile(path, otherKey); err == nil {
		t.Error("a key that does not exist was accepted for the store")
	}
	if err := keychain.CreateFile(path+"2", otherKey); err != nil {
		t.Fatal(err)
	}
	if err := keychain.CreateFile(path, otherKey); err == nil {
		t.Error("another store's key was accepted for this one")
	}
	expectValue(t, store, "0", "value-0")
}
