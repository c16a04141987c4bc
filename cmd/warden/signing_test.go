//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// signingWorld returns a user with a repository, and the key ~/.ssh/id, which git trusts.
func signingWorld(t *testing.T, keyType string) *world {
	w := newWorld(t)
	keychaintest.Need(t, "git", "ssh-keygen", "ssh-agent", "ssh-add")
	w.onHost(`mkdir .ssh; ssh-keygen -q -N '' -f .ssh/id -t ` + keyType + `
		put .ssh/signers "dev@example.test $(cat .ssh/id.pub)"
		git config --global user.name Dev; git config --global user.email dev@example.test
		git config --global gpg.ssh.allowedSignersFile '~/.ssh/signers'; git init -q project`)
	return w
}

// storeSigningKey adds a signing preset for the private key in a file of the user's.
func (w *world) storeSigningKey(name, file string, flags ...string) {
	w.Helper()
	w.pipe(w.readUserFile(file), "secret", "add", name)
	w.ok(append([]string{
		"preset", "add", name, "--type", "signing", "--secret", name, "--public-key", w.readUserFile(file + ".pub"),
	}, flags...)...)
}

// startSigningAgent starts a real ssh-agent that holds the keys in these files.
func (w *world) startSigningAgent(files string) {
	w.Helper()
	socket := filepath.Join(w.dir, "agent")
	agent := exec.CommandContext(w.Context(), "ssh-agent", "-D", "-a", socket)
	must(w, agent.Start())
	w.Cleanup(func() { _ = agent.Wait() })
	eventually(w, "the agent's socket", func() bool { _, err := os.Stat(socket); return err == nil })
	w.env = append(w.env, "SSH_AUTH_SOCK="+socket)
	w.onHost("ssh-add -q " + files)
}

var unasked = []string{"--approval", "auto", "--confirm-auto"}

const (
	emptyCommit = "git commit -q --allow-empty -m one"
	// signatures prints a letter for each commit, newest first: G for a good signature, and N for none.
	signatures = "git -C project -c gpg.ssh.program=ssh-keygen log --format=%G?"
	quietly    = "^\nexit status 0$"
)

func TestWhatIsSignedInsideVerifiesOutside(t *testing.T) {
	t.Parallel()
	for _, keyType := range []string{"ed25519", "rsa -b 2048", "ecdsa"} {
		for _, source := range []string{"stored", "agent"} {
			t.Run(keyType+" "+source, func(t *testing.T) {
				w := signingWorld(t, keyType)
				if source == "agent" {
					w.putOnPath("/usr/bin") // The system's own programs get their turn too.
					w.startSigningAgent(".ssh/id")
					w.ok(append([]string{
						"preset", "add", "sign", "--type", "signing", "--ssh-agent",
						"--public-key", w.readUserFile(".ssh/id.pub"),
					}, unasked...)...)
				} else {
					w.storeSigningKey("sign", ".ssh/id", unasked...)
				}
				out := w.sh("", emptyCommit+" && "+emptyCommit+" -S && git tag -s -m two v1 && "+
					"git -c gpg.ssh.program=ssh-keygen "+emptyCommit[4:]+" -S && git log -1 --show-signature")
				expect(t, out, `^commit \w+\nGood "git" signature for dev@example.test`, "status 0$")
				expect(t, w.onHost(signatures+"; cd project; git verify-commit HEAD~; git verify-tag v1"), "^G\nG\nN\n")
				expect(t, w.ok("audit"), "sign .*commit of tree 4b825", "sign .*tag v1 of ", "sign .*hash sha512:")
			})
		}
	}
}

func TestGitIsPointedAtTheKeyWhateverItsConfigSays(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]string{
		"private key": `user.signingKey ~/.ssh/id`,
		"public key":  `user.signingKey '~/.ssh/id.pub'`,
		"literal":     `user.signingKey "key::$(cat ~/.ssh/id.pub)"`,
		"1Password":   `gpg.ssh.program /opt/1Password/op-ssh-sign`,
	} {
		for _, scope := range []string{"--global", "--local"} {
			t.Run(name+scope, func(t *testing.T) {
				w := signingWorld(t, "ed25519")
				w.storeSigningKey("sign", ".ssh/id", unasked...)
				const configs = "cat .gitconfig project/.git/config"
				before := w.onHost(fmt.Sprintf(`(cd project; git config %[1]s gpg.format ssh; git config %[1]s %[2]s
					git config %[1]s commit.gpgSign true); `+configs, scope, setting))
				script := emptyCommit + " && git tag -m two v1 && git config remote.a.url https://git.example/a"
				expect(t, w.sh("", script), quietly)
				expect(t, w.onHost(signatures+"; git -C project cat-file tag v1"), "^G\n", "!SIGNATURE")
				if after := w.onHost(configs); after != before+"[remote \"a\"]\n\turl = https://git.example/a\n" {
					t.Fatalf("the configs have become:\n%s", after)
				}
			})
		}
	}
}

func TestTheUserStillChoosesWhatIsSigned(t *testing.T) {
	w := signingWorld(t, "ed25519")
	w.storeSigningKey("sign", ".ssh/id", unasked...)
	w.preset("api", "auto")
	w.onHost(`git config --global commit.gpgSign true; git config --global user.signingKey 0123ABCD`)
	expect(t, w.sh("", emptyCommit), "^Warden cannot sign with GPG, so .* the SSH key of preset sign.\n", "status 0$")
	expect(t, w.sh("", `env -i HOME="$HOME" PATH="$PATH" `+emptyCommit), quietly)
	expect(t, w.sh("--no-sandbox", emptyCommit), "status 0$")
	expect(t, w.sh("--preset api", emptyCommit), "^Commits .* not signed, .* GPG.* --type signing", "status 0$")
	w.onHost("git -C project config commit.gpgSign false")
	expect(t, w.sh("", emptyCommit), quietly)
	expect(t, w.onHost(signatures), "^N\nN\nG\nG\nG\n$")

	w.onHost("git config --global --rename-section gpg.ssh aside")
	expect(t, w.sh("", "git verify-commit HEAD~2"), `^Good "git" signature for preset-sign with`, "status 0$")
	w.onHost("git config --global --rename-section aside gpg.ssh")

	// A key of the command's own is none of Warden's business.
	own := "ssh-keygen -q -N '' -t ed25519 -f /tmp/k; " + emptyCommit + " -S/tmp/k && " + emptyCommit + " -S/tmp/k.pub"
	expect(t, w.sh("", own), quietly)
	expect(t, w.onHost(signatures), "^U\nU\nN\n")
}

func TestAmongSeveralKeysGitsOwnSigns(t *testing.T) {
	w := signingWorld(t, "ed25519")
	w.onHost("ssh-keygen -q -N '' -t ed25519 -f .ssh/other; git config --global gpg.format ssh")
	w.storeSigningKey("other", ".ssh/other", unasked...)
	w.storeSigningKey("sign", ".ssh/id", unasked...)
	expect(t, w.sh("", emptyCommit+" -S"), "^Warden signs nothing in this run.* other, sign", "status 128$")
	w.onHost("git config --global user.signingKey ~/.ssh/other; git -C project config user.signingKey ~/.ssh/id")
	expect(t, w.sh("", emptyCommit+" -S; ssh-add -l"), `^256 SHA256:\S+ Warden's preset sign \(ED25519\)\n\nexit`)
	expect(t, w.sh("--no-sandbox", emptyCommit+" -S"), "status 0$")
	expect(t, w.onHost(signatures), "^G\nG\n$")
	expect(t, w.sh("--preset other", "true"), "^git in the sandbox signs with the key of preset other, which is not")
}

func TestOneAnswerCoversARebase(t *testing.T) {
	w := signingWorld(t, "ed25519")
	w.storeSigningKey("sign", ".ssh/id", "--window", "300")
	w.onHost("cd project; for i in $(seq 21); do " + emptyCommit + "; done")
	w.approveBy("cat >> asked; exit 1")
	expect(t, w.sh("", emptyCommit+" -S"), "approval_denied: ", "status 128$")
	expect(t, w.read("asked"), "Sign the commit one", "author Dev")

	w.write("asked", "")
	w.approveBy("cat >> asked")
	expect(t, w.sh("", "git rebase -q --force-rebase --gpg-sign HEAD~20"), quietly)
	expect(t, w.onHost(signatures), "^(G\n){20}N\n$")
	if asked := w.read("asked"); strings.Count(asked, "Sign the commit") != 1 {
		t.Fatalf("want one question, got:\n%s", asked)
	}
}
