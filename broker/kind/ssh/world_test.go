package ssh_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/kindtest"
	sshkind "github.com/warden/warden/broker/kind/ssh"
	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/keychain"
)

var kinds = kind.Set{sshkind.Kind}

func TestMain(m *testing.M) {
	kindtest.RunHelper()
	os.Exit(m.Run())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect checks got against regexes. One that starts with "!" must not match.
func expect(t testing.TB, got string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		source, isUnwanted := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile(source).MatchString(got) == isUnwanted {
			t.Errorf("want %q in:\n%.2000s", pattern, got)
		}
	}
}

// A world is a home with the secret "deploy", and a real server that lets that key in.
type world struct {
	*testing.T
	home   *kindtest.Home
	server *sshtest.OpenSSH
	key    sshtest.Key
	caller kindtest.Caller
}

func newWorld(t *testing.T, keyType string) *world {
	t.Parallel()
	w := &world{T: t, home: kindtest.NewHome(t, kinds), key: sshtest.NewKey(t, keyType)}
	w.server = sshtest.StartOpenSSH(t, []ssh.PublicKey{w.key.PublicKey()})
	w.addSecret("deploy", strings.TrimSpace(w.key.PEM))
	w.caller = kindtest.Direct(kinds)(t, w.home.Dir)
	return w
}

func (w *world) addSecret(name, value string) {
	w.Helper()
	_, err := w.home.AddSecret(home.SecretChange{SecretID: home.SecretID{Name: name}, Value: keychain.NewSecret(value)})
	must(w, err)
}

// preset adds the preset "box", which asks nobody, with further keys.
func (w *world) preset(keys string) {
	w.Helper()
	w.home.Add("box", w.server.Keys()+"secret = 'deploy'\napproval = 'auto'\n"+keys)
}

func (w *world) call(tool, arguments string) string {
	return w.caller(tool, kindtest.WithPreset(w, "box", arguments))
}

func TestTheKindPassesTheSuite(t *testing.T) {
	t.Parallel()
	kindtest.Run(t, kinds, sshtest.Subject, kindtest.Direct(kinds))
}
