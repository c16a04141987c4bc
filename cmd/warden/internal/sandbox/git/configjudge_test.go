//go:build linux

package git

import (
	"strings"
	"testing"

	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

const withOrigin = `repo .; git remote add origin https://me:canary@example.com/a
	git config http.extraHeader 'Authorization: canary'; echo '# my comment' >>.git/config
	git config branch.main.remote origin; git config branch.main.merge refs/heads/main; `

// judge lets inside edit a copy of the file, while onHost edits the file. The host gets what is harmless.
func (s *scratch) judge(name, inside, onHost string) guard.Verdict {
	s.Helper()
	judge := s.rules()[name].Judge
	change := guard.Change{Path: s.path(name), Base: s.read(name)}
	var err error
	change.Shown, err = judge.Show(change.Path, change.Base)
	s.must(err)
	if strings.Contains(string(change.Shown.Data), "canary") {
		s.Errorf("shown is %s", change.Shown.Data)
	}
	s.write(name, change.Shown)
	s.sh(inside)
	change.Edited = s.read(name)
	s.write(name, change.Base)
	s.sh(onHost)
	change.Host = s.read(name)
	verdict, err := judge.Divide(change)
	s.must(err)
	s.write(name, verdict.Harmless)
	return verdict
}

func (s *scratch) holds(verdict guard.Verdict, want string) {
	s.Helper()
	if got := strings.Join(verdict.Held, "; "); got != want {
		s.Errorf("held: %s\nwant: %s", got, want)
	}
}

func (s *scratch) has(version guard.Version, parts ...string) {
	s.Helper()
	for _, part := range parts {
		part, isUnwanted := strings.CutPrefix(part, "!")
		if strings.Contains(string(version.Data), part) == isUnwanted {
			s.Errorf("%q is wanted: %v\n%s", part, !isUnwanted, version.Data)
		}
	}
}

func TestEverydayChangesReachTheHostAndItsTokensStay(t *testing.T) {
	s := newScratch(t, withOrigin)
	verdict := s.judge(".git/config", `
		git remote add fork https://example.com/fork.git; git remote add --no-tags -t dev ssh git@example.com:me/a.git
		git remote add port ssh://git@example.com:2222/~me/a; git branch -m trunk
		git update-ref refs/remotes/fork/x HEAD; git checkout -q x; git sparse-checkout set a
		git config remote.origin.gh-resolved base; git config lfs.https://example.com/a.git/info/lfs.access basic
		git config branch.pr.remote https://example.com/b; git config branch.pr.pushRemote https://example.com/b
		git maintenance register`,
		"git config core.pager less")
	s.holds(verdict, "")
	s.has(verdict.Harmless, "me:canary@", "Authorization: canary", "# my comment", "pager = less", `[branch "trunk"]`,
		`![branch "main"]`, "remote = fork", "me/a.git", "worktreeconfig = true")
}

func TestAllElseIsHeld(t *testing.T) {
	s := newScratch(t, withOrigin+"git config core.hooksPath .githooks; git config -f ~/.gitconfig remote.up.url a:b")
	for inside, want := range map[string]string{
		"git config core.fsmonitor ./x":                             "sets core.fsmonitor",
		"git config include.path x":                                 "sets include.path",
		"git config --unset core.hooksPath":                         "removes core.hookspath",
		"git config core.bare true":                                 "changes core.bare",
		"git config core.worktree ../..":                            "sets core.worktree",
		"git config --unset core.repositoryformatversion":           "removes core.repositoryformatversion",
		"git config http.extraHeader x":                             "sets http.extraheader",
		"git config url.https://x:canary@b/.insteadOf https://a/":   "sets url.https://b/.insteadof",
		"git remote set-url origin https://example.org/a":           "changes remote.origin.url",
		"git remote set-url --add origin https://example.org/a":     "changes remote.origin.url",
		"git remote set-url --push origin https://example.org/a":    "sets remote.origin.pushurl",
		"git config remote.up.url https://example.org/a":            "sets remote.up.url",
		"git config remote.origin.uploadpack x":                     "sets remote.origin.uploadpack",
		"git config remote.origin.fetch '+refs/*:refs/*'":           "changes remote.origin.fetch",
		"git config remote.https://a/b.url https://example.org/a":   "sets remote.https://a/b.url",
		"git config branch.main.remote planted":                     "changes branch.main.remote",
		"git config branch.main.remote https://example.org/a":       "changes branch.main.remote",
		"git config branch.main.pushRemote up":                      "sets branch.main.pushremote",
		"git config submodule.a.update '!x'":                        "sets submodule.a.update",
		"git remote add near ../near":                               "sets remote.near.url; sets remote.near.fetch",
		`printf '[branch "a"]merge=b\n[core]pager=x' >>.git/config`: "sets core.pager",
		"rm .git/config": "is removed",
	} {
		before := s.read(".git/config")
		verdict := s.judge(".git/config", inside, "")
		s.holds(verdict, want)
		if !verdict.Harmless.Equal(before) && !strings.HasPrefix(inside, "printf") || verdict.Whole.Equal(before) {
			t.Errorf("%s:\n%s", inside, verdict.Harmless.Data)
		}
		s.write(".git/config", before)
	}
}

func TestOnlyHTTPSAndSSHAreHarmlessURLs(t *testing.T) {
	for _, url := range []string{
		"ext::sh -c x", "ext::x", "fd::1", "-oProxyCommand=x:a", "ssh://-oProxyCommand=x/a", "git@-o:a", "a:-b",
		"../a", "/a", "./a:b", "file:///a", "http://example.com/a", "git://example.com/a", "helper://a/b",
		"https://a:b@example.com/a", "https://example.com/a\n", "https://example.com%0a/a", "a", "",
	} {
		if hasShape(url, urlShape) {
			t.Errorf("%q passes", url)
		}
	}
}

func TestAURLDoesNotChangeInSteps(t *testing.T) {
	s := newScratch(t, withOrigin+"git config submodule.lib.url https://example.com/lib")
	for _, step := range [][2]string{
		{"git remote add new https://example.com/new", ""},
		{"git remote rename new newer", ""},
		{"git remote remove newer; git config --unset submodule.lib.url", ""},
		{"git config remote.newer.url https://example.org/b", "sets remote.newer.url"},
		{"git config submodule.lib.url https://example.org/b", "sets submodule.lib.url"},
		{"git config submodule.lib.url https://example.com/lib", ""},
		{"git config --remove-section remote.origin", "removes remote.origin.url; removes remote.origin.fetch"},
	} {
		s.holds(s.judge(".git/config", step[0], ""), step[1])
	}
	verdict := s.judge(".git/config", "git remote rename origin up", "")
	s.has(verdict.Whole, `![remote "origin"]`, "[remote \"up\"]\n\turl = https://me:canary@example.com/a")
}

func TestTheUsersOwnEditWins(t *testing.T) {
	s := newScratch(t, withOrigin)
	verdict := s.judge(".git/config", "git config branch.main.merge refs/heads/a; git config branch.main.rebase true",
		"git config branch.main.merge refs/heads/b")
	s.holds(verdict, "changes branch.main.merge, which you have changed too")
	s.has(verdict.Harmless, "refs/heads/b", "rebase = true")
	s.has(verdict.Whole, "refs/heads/a", "rebase = true", "canary")
}

func TestNothingIsHarmlessInAnIncludedFile(t *testing.T) {
	s := newScratch(t, `repo .; git config include.path ../extra
		git config -f extra url.https://canary@example.com/.insteadOf a:`)
	verdict := s.judge("extra", `git config -f extra branch.a.merge b
		git config -f extra --add url.https://example.com/.insteadOf b:`, "")
	s.holds(verdict, "changes url.https://example.com/.insteadof; sets branch.a.merge")
	s.has(verdict.Whole, "[url \"https://canary@example.com/\"]\n\tinsteadOf = a:", "b:", "merge = b")
}

func TestANewRepositoryKeepsItsPlainConfig(t *testing.T) {
	s := newScratch(t, "")
	verdict := s.judge(".git/config", "git init -q; git config alias.st '!x'", "")
	s.holds(verdict, "sets alias.st")
	s.has(verdict.Harmless, "repositoryformatversion = 0", "bare = false", "!alias")
	if verdict := s.judge(".git/config", "rm -r .git", ""); verdict.Harmless.Exists {
		t.Errorf("its removal is held: %v", verdict.Held)
	}
}
