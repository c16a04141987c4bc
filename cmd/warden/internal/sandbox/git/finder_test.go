//go:build linux

package git

import (
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

// guards checks that each of names has a rule. One that ends in a slash is a folder's, and one after ! has none.
func (s *scratch) guards(names string) {
	s.Helper()
	rules := s.rules()
	for name := range strings.FieldsSeq(names) {
		name, isUnwanted := strings.CutPrefix(name, "!")
		name, isFolder := strings.CutSuffix(name, "/")
		rule, ok := rules[name]
		if ok == isUnwanted || ok && rule.Folder != isFolder {
			s.Errorf("%s: %+v", name, rule)
		}
	}
}

func TestEveryGitFolderIsFound(t *testing.T) {
	newScratch(t, `repo ~/leaf; repo ~/lib; git -C ~/lib submodule -q add ~/leaf deep/leaf; git -C ~/lib commit -qm leaf
		repo .; git submodule -q add ~/lib libs/foo; git submodule -q add ~/leaf libs/objects
		git submodule -q update --init --recursive; git worktree add -q trees/one; repo a/b/nested
		git clone -q --shared . shared
		git init -q --bare a/bare; mkdir node_modules; git init -q --separate-git-dir node_modules/apart apart
		rm libs/objects/.git; cd .git/modules/libs; mkdir refs; touch HEAD; mv foo/HEAD foo/gone`,
	).guards(`.git/config .git/config.worktree .git/hooks/ .git/commondir shared/.git/objects/info/alternates
		libs/foo/.git .git/modules/libs/foo/config .git/modules/libs/foo/modules/deep/leaf/hooks/
		.git/modules/libs/objects/config trees/one/.git .git/worktrees/one/commondir .git/worktrees/one/config.worktree
		a/b/nested/.git/config a/bare/hooks/ node_modules/apart/config !.git !.git/logs/config`)
}

func TestWhatConfigsAndHooksLeadToIsFound(t *testing.T) {
	newScratch(t, `repo .; repo husky; repo flat; mkdir dotfiles scripts; touch scripts/{check,clean}
		git config --global core.hooksPath .githooks
		mv ~/.gitconfig dotfiles/git; ln -s project/dotfiles/git ~/.gitconfig
		git config includeIf.onbranch:x.path ../first; printf '[include]path=second\npath=first' >first
		git config filter.a.clean 'sh scripts/clean %f'; ln -s ../../scripts/check .git/hooks/pre-push
		echo lefthook run >.git/hooks/pre-commit
		git -C husky config core.hooksPath .husky/_; git -C flat config core.hooksPath .`,
	).guards(`.githooks/ husky/.githooks/ dotfiles/git first second scripts/clean scripts/check .git/hooks/pre-push
		lefthook.yml .lefthook/ husky/.husky/ flat/pre-commit !flat !scripts !.pre-commit-config.yaml`)
}

func TestPlantedThingsStopNoSearch(t *testing.T) {
	newScratch(t, `repo .; repo ~/other; git -C ~/other config core.hooksPath $PWD/leaked
		mkdir -p a b c d/.git .git/modules
		mkfifo a/.git d/.git/config; ln -s .git b/.git; echo gitdir: . >c/.git; ln -s ~/project .git/modules/top
		git config include.path ../link; ln -s ~/other/.git/config link`,
	).guards("a/.git b/.git c/.git .git/modules/top link !c/config !leaked")
}

func TestANewRepositoryIsGuardedByItsName(t *testing.T) {
	s := newScratch(t, "repo .; mkdir new")
	finder := s.finder()
	_, err := finder.Find()
	s.must(err)
	for name, want := range map[string]string{
		"new/.git":         "new/.git/config",
		".git/worktrees/x": ".git/worktrees/x/commondir",
	} {
		rules := finder.Appeared(s.path(name)).Rules
		if !slices.ContainsFunc(rules, func(rule guard.Rule) bool { return rule.Path == s.path(want) }) {
			t.Errorf("%s calls for %v", name, rules)
		}
	}
}

func TestAGitFolderStaysGuardedWithoutItsLooks(t *testing.T) {
	s := newScratch(t, "git init -q --bare bare")
	finder := s.finder()
	_, err := finder.Find()
	s.must(err)
	s.sh("rm -r bare/{HEAD,refs}")
	s.must(finder.Remember())
	s.guards("bare/config bare/hooks/")
	s.sh("rm -r bare")
	s.guards("!bare/config")
}

func TestPointersLeadOnlyToWhatIsGuarded(t *testing.T) {
	s := newScratch(t, "repo .; repo ~/other; mkdir -p .git/worktrees/x; ln -s ~/other link; repo node_modules/x")
	finder := s.finder()
	if _, err := finder.Find(); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		isHarmless    func(guard.Change) bool
		name, content string
		want          bool
	}{
		{finder.isHarmlessGitFile, "a/.git", "gitdir: ../.git/worktrees/x\n", true},
		{finder.isHarmlessGitFile, "a/.git", "gitdir: ../../other/.git\n", false},
		{finder.isHarmlessGitFile, "a/.git", "gitdir: ../link/.git\n", false},
		{finder.isHarmlessGitFile, "a/.git", "gitdir: ../link/../.git\n", false},
		{finder.isHarmlessGitFile, "a/.git", "gitdir: ../later\n", false},
		{finder.isHarmlessGitFile, "a/.git", "gitdir: ../node_modules/x/.git\n", false},
		{finder.isHarmlessCommondir, ".git/worktrees/x/commondir", "../..\n", true},
		{finder.isHarmlessCommondir, ".git/worktrees/x/commondir", "../../../a\n", false},
		{finder.isHarmlessCommondir, ".git/commondir", "../..\n", false},
		{finder.isHarmlessAlternates, "a/.git/objects/info/alternates", s.path(".git/objects\n"), true},
		{finder.isHarmlessAlternates, ".git/objects/info/alternates", "../../../other/.git/objects\n", false},
		{finder.isHarmlessHook, ".git/hooks/update.sample", "x", true},
		{finder.isHarmlessHook, ".git/hooks/update", "x", false},
		{isHarmlessRebase, "git-rebase-todo", "pick 1234 exec\n# exec x\n", true},
		{isHarmlessRebase, "git-rebase-todo", "pick 1234\n\tx ./planted\n", false},
		{isHarmlessRebase, "strategy", "/../planted\n", false},
	} {
		if c.isHarmless(guard.Change{Path: s.path(c.name), Edited: text(c.content)}) != c.want {
			t.Errorf("%s with %q: want %v", c.name, c.content, c.want)
		}
	}
}
