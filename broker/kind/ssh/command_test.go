package ssh_test

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/keychain/keychaintest"
)

func TestEachTypeOfKeyRunsCommandsOnOneConnection(t *testing.T) {
	for _, keyType := range sshtest.KeyTypes {
		t.Run(keyType, func(t *testing.T) {
			w := newWorld(t, keyType)
			w.preset("allowed_commands = ['echo .*', 'ls .*']")
			expect(t, w.call("ssh_exec", `{"command":"echo  a b"}`), `^exit status 0\n\na b\n$`)
			expect(t, w.call("ssh_exec", `{"command":"ls /missing"}`), `^exit status 2\n\n\[stderr\]\nls: `)
			if count := w.server.Connections.Load(); count != 1 {
				t.Errorf("there were %d connections", count)
			}
		})
	}
}

func TestAChangedHostKeyIsOfferedNothing(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.preset("allowed_commands = ['true']")
	shown := w.server.ReplaceHostKey()
	got := w.call("ssh_exec", `{"command":"true"}`)
	if !strings.Contains(got, "host_key_changed: ") || !strings.Contains(got, ssh.FingerprintSHA256(shown)) {
		t.Error(got)
	}
	expect(t, w.server.Log(), "!"+sshtest.User)
}

const limited = `timeout = 2
max_download_bytes = 200000
[[command]]
name = 'hang'
template = 'echo $$ > pid; echo begun; exec sleep 60'
read = true
[[command]]
name = 'endless'
template = 'yes'
`

func (w *world) awaitEndOfCommand() {
	pid, err := os.ReadFile(filepath.Join(w.server.Home, "pid"))
	must(w, err)
	keychaintest.Eventually(w, "the command's end", func() bool {
		status, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/stat")
		return err != nil || strings.Contains(string(status), ") Z ")
	})
}

func TestLimitsEndACommandAndKeepItsOutput(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.preset(limited)
	expect(t, w.call("ssh_run", `{"command":"endless"}`), "stopped by Warden: its stdout passed 200000 bytes", "y\ny\n")
	expect(t, w.call("ssh_run", `{"command":"hang"}`), "stopped by Warden: .*timeout", "begun")
	w.awaitEndOfCommand()
	calls := w.home.Calls("ssh_run")
	expect(t, calls[0].Code+" "+calls[0].Error, "^upstream_failed .*stdout passed")
	expect(t, calls[1].Code+" "+calls[1].Error, "^upstream_failed .*timeout")
}

func TestALockKillsARead(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.preset(strings.Replace(limited, "timeout = 2", "", 1))
	got := make(chan string)
	go func() { got <- w.call("ssh_run", `{"command":"hang"}`) }()
	keychaintest.Eventually(t, "the command's start", func() bool {
		pid, _ := os.ReadFile(filepath.Join(w.server.Home, "pid"))
		return len(pid) > 0
	})
	must(t, w.home.Lock(""))
	expect(t, <-got, "locked: ")
	w.awaitEndOfCommand()
}

func TestTheKeyIsScrubbedInAnyWrapping(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	const allowed = "allowed_commands = ['cat .*', 'sed .*', 'base64 .*']\n"
	crlf := strings.ReplaceAll(w.key.PEM, "\n", "\r\n")
	block, _ := pem.Decode([]byte(w.key.PEM))
	for name, content := range map[string]string{"key": w.key.PEM, "crlf": crlf, "raw": string(block.Bytes)} {
		must(t, os.WriteFile(filepath.Join(w.server.Home, name), []byte(content), 0o600))
	}
	w.addSecret("untidy", strings.TrimSpace(crlf))
	for _, secret := range []string{"deploy", "untidy"} {
		w.home.Add(secret, w.server.Keys()+allowed+"approval = 'auto'\nsecret = '"+secret+"'")
		for _, command := range []string{"cat key", "cat crlf", "cat raw", "sed 1d key", "base64 key"} {
			got := w.caller("ssh_exec", fmt.Sprintf(`{"preset":%q,"command":%q}`, secret, command))
			expect(t, got, `\[redacted`, `![A-Za-z0-9+/]{40}`, "!ssh-ed25519")
		}
	}
}
