package home_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/kindtest/toy"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/keychain/keychaintest"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// Nothing connects to these two addresses. They are only what secrets are bound to.
const (
	here      = "127.0.0.1:1"
	elsewhere = "127.0.0.1:2"
)

const keyValue = "first-value"

var keyID = home.SecretID{Name: "key"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func expectError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func expectErrorType[E error](t *testing.T, err error) {
	t.Helper()
	if want, ok := errors.AsType[E](err); !ok {
		t.Fatalf("got the error %v, want a %T", err, want)
	}
}

func expectErrorText(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

// A scratch is a home with the file store and the secret "key".
type scratch struct {
	*home.Home
	t       *testing.T
	keyFile string
}

// newScratch makes its test run in parallel.
func newScratch(t *testing.T) *scratch {
	t.Helper()
	keychaintest.Isolate()
	t.Parallel()
	dir := t.TempDir()
	s := &scratch{Home: open(t, filepath.Join(dir, "home")), t: t, keyFile: filepath.Join(dir, "store.key")}
	_, err := s.InitFile(s.keyFile)
	must(t, err)
	s.addSecret(keyID, keyValue)
	return s
}

// scratchWithPreset also has the preset "api", which asks a person and sends "key" to here.
func scratchWithPreset(t *testing.T) *scratch {
	t.Helper()
	s := newScratch(t)
	_, err := s.addPreset("api", presetText(here, preset.Prompt))
	must(t, err)
	return s
}

func open(t *testing.T, dir string) *home.Home {
	t.Helper()
	h, err := home.Open(dir, kind.Set{toy.Kind})
	must(t, err)
	t.Cleanup(func() { _ = h.Close() }) // A test may have spoilt the log or the store.
	return h
}

// reopen returns the home as a new process would have it.
func (s *scratch) reopen() *scratch {
	s.t.Helper()
	return &scratch{Home: open(s.t, s.Dir), t: s.t, keyFile: s.keyFile}
}

// policy returns what a new process would read, so that no test depends on the resolution of files' times.
func (s *scratch) policy() *home.Policy {
	s.t.Helper()
	policy, err := s.reopen().Policy()
	must(s.t, err)
	return policy
}

func presetText(address string, approval preset.Approval) string {
	return "toy_address = '" + address + "'\n" +
		"toy_password = 'key'\n" +
		"toy_notes = ['a']\n" +
		"approval = '" + string(approval) + "'\n"
}

func (s *scratch) addPreset(name, text string) ([]home.Effect, error) {
	s.t.Helper()
	p, err := s.Kinds.Parse(name, []byte(text))
	must(s.t, err)
	return s.AddPreset(p, []byte(text))
}

// setApproval changes the preset "api".
func (s *scratch) setApproval(approval preset.Approval) error {
	intent := audit.Intent{Action: "preset.approval", Preset: "api"}
	_, err := s.EditPreset(intent, func(_ home.Confirmed, text *tomlfile.File) error {
		return text.Set("approval", approval)
	})
	return err
}

func (s *scratch) usable(name string) home.Confirmed {
	s.t.Helper()
	confirmed, err := s.policy().Usable(name)
	must(s.t, err)
	return confirmed
}

func (s *scratch) expectUnconfirmed(name string) {
	s.t.Helper()
	_, err := s.policy().Usable(name)
	expectError(s.t, err, home.ErrUnconfirmed)
}

func valueChange(id home.SecretID, value string, origins ...string) home.SecretChange {
	return home.SecretChange{SecretID: id, Value: keychain.NewSecret(value), Origins: origins}
}

func (s *scratch) addSecret(id home.SecretID, value string) {
	s.t.Helper()
	_, err := s.AddSecret(valueChange(id, value))
	must(s.t, err)
}

// sent returns the value of "key" that a preset would send in env.
func (s *scratch) sent(name, env string) (string, error) {
	s.t.Helper()
	confirmed := s.usable(name)
	_, entry, err := confirmed.Policy.ReadBound("key", confirmed.In(env))
	return entry.Value.Reveal(), err
}

func (s *scratch) expectSent(name, env, want string) {
	s.t.Helper()
	got, err := s.sent(name, env)
	must(s.t, err)
	expectEqual(s.t, got, want)
}

func (s *scratch) review(names ...string) home.Review {
	s.t.Helper()
	review, err := s.reopen().Review(names...)
	must(s.t, err)
	return review
}

func (s *scratch) read(name string) string {
	s.t.Helper()
	data, err := os.ReadFile(s.Path(name))
	must(s.t, err)
	return string(data)
}

func (s *scratch) write(name, content string) {
	s.t.Helper()
	writeFile(s.t, s.Path(name), content)
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func (s *scratch) has(name string) bool {
	_, err := os.Lstat(s.Path(name))
	return err == nil
}

func (s *scratch) lastRow() audit.Row {
	s.t.Helper()
	page, err := s.Log.Read(audit.Filter{Last: 1})
	must(s.t, err)
	return page.Rows[0]
}

func TestANewHomeWithNoKeychainAsksForAStore(t *testing.T) {
	keychaintest.Isolate()
	t.Parallel()
	h := open(t, t.TempDir())
	if _, err := h.Policy(); err == nil {
		t.Fatal("a policy was read from no store")
	}
	_, err := h.InitFile(h.Path("keys", "store.key"))
	expectError(t, err, home.ErrKeyInsideHome)
}

func TestInitLosesNoSecret(t *testing.T) {
	s := scratchWithPreset(t)
	expectError(t, s.InitKeychain(), home.ErrHasFileStore)
	_, err := s.InitFile(s.keyFile + ".other")
	expectErrorText(t, err, "key file cannot be read")

	moved := s.keyFile + ".moved"
	must(t, os.Rename(s.keyFile, moved))
	_, err = s.reopen().InitFile(moved)
	must(t, err)
	s.expectSent("api", "", keyValue)
}

func TestAHomeWithTheFileStoreCanBeMoved(t *testing.T) {
	s := scratchWithPreset(t)
	must(t, s.Close())
	must(t, os.Rename(s.Dir, s.Dir+"-moved"))
	moved := &scratch{Home: open(t, s.Dir+"-moved"), t: t}
	moved.expectSent("api", "", keyValue)
	_, _, err := moved.Anchor.Verify(nil)
	must(t, err)
}

func TestAnItemKeepsEveryUpdate(t *testing.T) {
	s := newScratch(t)
	for _, word := range []string{"a", "b"} {
		var words []string
		must(t, s.reopen().Logins.Update(&words, func() { words = append(words, word) }))
	}
	var words []string
	must(t, s.Logins.Read(&words))
	expectEqual(t, words, []string{"a", "b"})
}
