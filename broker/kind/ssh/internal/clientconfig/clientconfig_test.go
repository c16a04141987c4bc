//go:build unix

package clientconfig_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/ssh/internal/clientconfig"
	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/keychain/keychaintest"
)

// prefix is a package manager's folder, and is all that is shown. Its files are replaced in place.
type prefix struct {
	*testing.T
	dir      string
	replaced []string
}

func (p *prefix) Read(path string) ([]byte, bool) {
	if !strings.HasPrefix(path, p.dir) {
		return nil, false
	}
	content, err := os.ReadFile(path)
	return content, err == nil
}

func (p *prefix) Replace(path string, content []byte, _ string) {
	p.replaced = append(p.replaced, filepath.Base(path))
	p.Add(strings.TrimPrefix(path, p.dir), content, "")
}

func (p *prefix) Add(name string, content []byte, _ string) string {
	path := filepath.Join(p.dir, name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // The write says if that has failed.
	if err := os.WriteFile(path, content, 0o600); err != nil {
		p.Fatal(err)
	}
	return path
}

func TestSSHGetsDefaultsForThePresetsAndKeepsItsOwnForTheRest(t *testing.T) {
	keychaintest.Need(t, "ssh")
	program, _ := exec.LookPath("ssh")
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	p := &prefix{T: t, dir: dir}
	t.Setenv("PATH", filepath.Dir(p.Add("bin/ssh", nil, "")))
	config := p.Add("etc/ssh_config", []byte("User system\r\n include = \""+dir+"/etc/d/*.conf\"\r\n"), "")
	p.Add("etc/d/first.conf", []byte("Port 99\nInclude second\n"), "")
	p.Add("etc/second", nil, "")

	clientconfig.CopyIncluded(p)
	clientconfig.Furnish(p, []clientconfig.Login{
		{User: "deploy", Host: "box", Port: 2222},
		{User: "one", Host: "shared", Port: 2200},
		{User: "two", Host: "shared", Port: 2200},
	}, sshtest.NewKey(t, ssh.KeyAlgoED25519).PublicKey())

	if got := strings.Join(p.replaced, " "); got != "first.conf second ssh_config ssh_known_hosts" {
		t.Errorf("replaced %s", got)
	}
	p.Add("etc/d/first.conf", []byte("Port 99\n"), "") // With -F, ssh would look for the second in ~/.ssh.
	for host, want := range map[string]string{
		"box":    "user deploy\nhostname box\nport 2222\n",
		"shared": "user system\nhostname shared\nport 2200\n",
		"other":  "user system\nhostname other\nport 99\n",
	} {
		out, _ := exec.CommandContext(t.Context(), program, "-F", config, "-G", host).CombinedOutput()
		trustsWarden := strings.Contains(string(out), dir+"/ssh_known_hosts")
		if !strings.Contains(string(out), want) || trustsWarden != (host != "other") {
			t.Errorf("%s has:\n%s", host, out)
		}
	}
}
