//go:build linux

package main

import (
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/keychain/keychaintest"
)

// An sshWorld has the secret "deploy", and a real OpenSSH that lets that key in.
type sshWorld struct {
	*world
	sshd      *sshtest.OpenSSH
	deployKey sshtest.Key
}

func newSSHWorld(t *testing.T) *sshWorld {
	t.Helper()
	keychaintest.Need(t, "ssh")
	w := &sshWorld{world: newWorld(t), deployKey: sshtest.NewKey(t, ssh.KeyAlgoED25519)}
	w.sshd = sshtest.StartOpenSSH(t, []ssh.PublicKey{w.deployKey.PublicKey()})
	w.pipe(strings.TrimSpace(w.deployKey.PEM), "secret", "add", "deploy")
	return w
}

// sshPreset adds a preset for the server, with further keys. Its name is its alias too, so that under w.sh a program
// reaches it as in `ssh box uptime`.
func (w *sshWorld) sshPreset(name, approval, keys string) {
	w.Helper()
	w.addPreset(name, w.sshd.Keys()+"secret = 'deploy'\nalias = '"+name+"'\napproval = '"+approval+"'\n"+keys)
}

// addPreset adds and confirms a preset's file.
func (w *sshWorld) addPreset(name, text string) {
	w.Helper()
	kindtest.OpenHome(w.T, w.home, kinds).Add(name, text)
}
