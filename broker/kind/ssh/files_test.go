package ssh_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/ssh/sshtest"
)

// newFileWorld has a preset that allows the folder app in the account's home, which setUp fills.
func newFileWorld(t *testing.T, setUp string) *world {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.preset(fmt.Sprintf("max_download_bytes = 200000\nsftp_allowed_paths = ['%s/app/.*']", w.server.Home))
	w.onServer("mkdir app; " + setUp)
	return w
}

func (w *world) onServer(script string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", script)
	cmd.Dir = w.server.Home
	out, err := cmd.CombinedOutput()
	must(w, err)
	return string(out)
}

func (w *world) get(name string) string {
	return w.call("sftp_transfer", fmt.Sprintf(`{"direction":"get","remote":%q}`, w.server.Home+"/"+name))
}

func (w *world) put(name, text string) string {
	remote := w.server.Home + "/" + name
	return w.call("sftp_transfer", fmt.Sprintf(`{"direction":"put","remote":%q,"text":%q}`, remote, text))
}

func TestAPutReplacesAFileAndKeepsItsMode(t *testing.T) {
	w := newFileWorld(t, "echo a longer text >app/old; chmod 750 app/old; touch app/fixed; chmod 444 app/fixed")
	expect(t, w.put("app/old", "short"), "^replaced, 5 bytes")
	expect(t, w.put("app/new", ""), "^created, 0 bytes")
	expect(t, w.put("app/fixed", "x"), "denies the account")
	expect(t, w.put("app/missing/new", "x"), "no such file")
	expect(t, w.get("app/old"), "5 bytes\n\nshort$")
	expect(t, w.get("app"), "3 allowed entries", `-rwxr-x--- 5 \S+ "old"`, `-rw-r--r-- 0 \S+ "new"`)
	expect(t, w.get(""), "1 allowed entries")
	if count := w.server.Connections.Load(); count != 1 {
		t.Errorf("there were %d connections", count)
	}
}

func TestAFileThatCannotBeReplacedWholeIsLeft(t *testing.T) {
	w := newFileWorld(t, "mkdir app/fixed; echo old >app/fixed/f; chmod 555 app/fixed")
	expect(t, w.put("app/fixed/f", "new"), "cannot write to the folder")
	expect(t, w.onServer("chmod 755 app/fixed; cat app/fixed/f"), "^old\n$")
}

func TestAServerWithNoAtomicRenameOnlyGetsNewFiles(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.server = sshtest.StartOpenSSH(t, []ssh.PublicKey{w.key.PublicKey()}, "ForceCommand internal-sftp -P posix-rename")
	w.preset(fmt.Sprintf("sftp_allowed_paths = ['%s/f']", w.server.Home))
	expect(t, w.put("f", "old"), "^created")
	expect(t, w.put("f", "new"), "cannot replace a file in one step")
	expect(t, w.onServer("cat f; find . -name '.warden*'"), "^old$")
}

func TestAPathIsJudgedByWhereItLeads(t *testing.T) {
	w := newFileWorld(t, `mkdir app2 app/v1; echo private >app2/f; echo public >app/v1/f; cd app; mkfifo fifo
		ln -s ../app2 dir; ln -s ../app2/f file; ln -s ../app2/none dangling; ln -s dir/../app2/f twisted
		ln -s v1 current; ln -s loop loop; truncate -s 1G large`)
	for name, want := range map[string]string{
		"app2/f": "path_not_allowed", "app/dir/f": "path_not_allowed", "app/dir/none": "path_not_allowed",
		"app/file": "path_not_allowed", "app/dangling": "path_not_allowed", "app/twisted": "path_not_allowed",
		"app/../app2/f": "invalid_path", `app/..\app2`: "invalid_path",
		"app/fifo": "not a regular file", "app/loop": "too many links",
	} {
		expect(t, w.get(name)+"\n"+w.put(name, "changed"), want+".*\n.*"+want, "!private")
	}
	expect(t, w.onServer("cat app2/*"), "^private\n$")
	expect(t, w.get("app/large"), "too_large")
	expect(t, w.get("app/current/f"), `app/v1/f", 7 bytes\n\npublic`)
	expect(t, w.put("app/current/f", "changed"), `through a link to ".*/app/v1/f"`)
	expect(t, w.call("sftp_transfer", `{"direction":"get","remote":"~/app/v1/f"}`), "invalid_path")

	w.home.Set("box", "approval", "prompt")
	w.home.AnswerAll("approve")
	expect(t, w.get("app/current/f"), "through a link", "!public")
}

func TestAGetIsScrubbedBeforeItIsEncoded(t *testing.T) {
	w := newFileWorld(t, "")
	must(t, os.WriteFile(filepath.Join(w.server.Home, "app/text"), []byte(w.key.PEM), 0o600))
	must(t, os.WriteFile(filepath.Join(w.server.Home, "app/binary"), []byte("\x00\xff"+w.key.PEM), 0o600))
	expect(t, w.get("app/text"), `\[redacted`, "would damage", `![A-Za-z0-9+]{60}`)
	head, encoded, _ := strings.Cut(w.get("app/binary"), "\n\n")
	content, err := base64.StdEncoding.DecodeString(encoded)
	must(t, err)
	expect(t, head+string(content), "as base64", `\[redacted`, `![A-Za-z0-9+]{60}`)
	if len(content) != len(w.key.PEM)+2 {
		t.Errorf("the content has %d bytes", len(content))
	}
}

func TestAPathThatCouldNeverMatchDoesNotLoad(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	for pattern, want := range map[string]string{
		"~/app/.*": "whole path", "app/.*": "whole path", "(a|b)/.*": "whole path", "/srv/app/": "matches no file",
		"/srv/../.*": "without them", "/srv/*": "glob", `.*\.log`: "<nil>", "(/a|/b)/.*": "<nil>",
	} {
		_, err := kinds.Parse("box", []byte(w.server.Keys()+"secret = 'deploy'\nsftp_allowed_paths = ['"+pattern+"']"))
		expect(t, fmt.Sprint(err), want)
	}
}
