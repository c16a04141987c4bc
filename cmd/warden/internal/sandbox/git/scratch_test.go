//go:build linux

package git

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/tree"
	"github.com/warden/warden/keychain/keychaintest"
)

func TestMain(m *testing.M) {
	// The finder must find the scratch home's config, and not the user's.
	_ = os.Unsetenv("GIT_CONFIG_GLOBAL")
	_ = os.Unsetenv("XDG_CONFIG_HOME")
	os.Exit(m.Run())
}

// A scratch is a home with a folder "project" in it.
type scratch struct {
	*testing.T
	project sandbox.Project
}

// newScratch makes a scratch, and runs script in its project.
func newScratch(t *testing.T, script string) *scratch {
	t.Helper()
	t.Parallel()
	keychaintest.Need(t, "git", "bash")
	home := resolve(t.TempDir())
	root := filepath.Join(home, "project")
	s := &scratch{T: t, project: sandbox.Project{Folder: root, Root: root, UserHome: home, State: home + "/state/p"}}
	s.must(os.Mkdir(root, 0o700))
	const config = "[user]\nname=a\nemail=a@example.com\n[protocol \"file\"]\nallow=always\n" +
		"[init]\ndefaultBranch=main\n[maintenance]\nauto=false\n"
	s.must(os.WriteFile(home+"/.gitconfig", []byte(config), 0o600))
	s.sh(script)
	return s
}

func (s *scratch) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// sh runs script in the project. There, `repo DIR` makes a repository, and `put FILE TEXT` commits a file.
func (s *scratch) sh(script string) string {
	s.Helper()
	cmd := exec.Command("bash", "-ec", `
		repo() { git init -q "$@"; git -C $1 commit -q --allow-empty -m first; }
		put() { mkdir -p $(dirname $1); echo $2 >$1; git add $1; git commit -qm "$2"; }
		`+script)
	cmd.Dir = s.project.Root
	cmd.Env = []string{"HOME=" + s.project.UserHome, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%v:\n%s", err, out)
	}
	return string(out)
}

func (s *scratch) path(name string) string { return filepath.Join(s.project.Root, name) }

func (s *scratch) finder() *Finder {
	return NewFinder(s.project, []string{s.project.Root}, tree.Start("", s.project.Root))
}

// rules returns the rules by their paths in the project.
func (s *scratch) rules() map[string]guard.Rule {
	s.Helper()
	found, err := s.finder().Find()
	s.must(err)
	rules := map[string]guard.Rule{}
	for _, rule := range found.Rules {
		rules[strings.TrimPrefix(rule.Path, s.project.Root+"/")] = rule
	}
	return rules
}

func (s *scratch) read(name string) guard.Version {
	info, err := os.Lstat(s.path(name))
	if err != nil {
		return guard.Version{}
	}
	data, _ := os.ReadFile(s.path(name))
	return guard.Version{Exists: true, Mode: info.Mode() & (fs.ModePerm | fs.ModeSymlink), Data: data}
}

func (s *scratch) write(name string, version guard.Version) {
	s.Helper()
	s.must(os.RemoveAll(s.path(name)))
	if version.Exists {
		s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
		s.must(os.WriteFile(s.path(name), version.Data, version.Mode.Perm()))
	}
}

func text(data string) guard.Version {
	return guard.Version{Exists: true, Mode: 0o644, Data: []byte(data)}
}
