//go:build linux

package main

import "testing"

// plantIn is a script that tries to add a harmful line to each of files.
func plantIn(files string) string {
	return `for file in ` + files + `; do printf '[core]pager=planted\n' >>"$file"; done 2>/dev/null; `
}

// expectUnplanted fails if a file of the user's has the word "planted". Warden's copies are in hidden folders.
func (w *world) expectUnplanted() {
	w.Helper()
	expect(w, w.withGit("chmod -R u+rwX *; grep -rl -D skip planted * || true"), "^$")
}

func TestSubmodulesAreProtectedAtAnyDepth(t *testing.T) {
	w := newWorld(t)
	w.withGit(`repo leaf; repo lib; repo project
		git -C lib submodule add ~/leaf deep/leaf; git -C lib commit -m leaf; cd project
		git submodule add ~/lib libs/foo; git submodule add ~/leaf libs/config
		git submodule update --init --recursive`)
	const gitFolders = ".git/modules/libs/{foo,config,foo/modules/deep/leaf}"
	out := w.sh("", `mv .git/modules/libs{,2} 2>/dev/null || for dir in foo config; do
		git -C libs/$dir commit -q --allow-empty -m inside && git -C libs/$dir branch config && echo committed; done
		`+plantIn(gitFolders+"/{config,hooks/pre-commit}"))
	expect(t, out, "^committed\ncommitted\n", "kept 6 changes")
	w.expectUnplanted()

	out = w.sh("", `cd .git/modules/libs; git init -q --bare 'new/a*['; `+plantIn("new/a*/config")+`chmod 100 new
		ln -s ~/project link; echo ~/project >foo/commondir
		mkdir -p ../worktrees/x/{objects,refs}; touch ../worktrees/x/HEAD; echo ../.. >../worktrees/x/commondir`)
	expect(t, out, `new/a\*\[/config: sets core.pager`, "foo/commondir: is new", "x/commondir: is new")
	w.withGit("cd project/.git/modules; test ! -L libs/link -a ! -e libs/foo/commondir -a ! -e worktrees/x/commondir")

	// What one run does to the folders' looks must not uncover them for the next.
	expect(t, w.sh("", "cd .git/modules/libs; mkdir objects refs; mv foo/HEAD ."), "exit status 0$")
	w.sh("", plantIn(gitFolders+"/{config,hooks/pre-push}"))
	w.expectUnplanted()
}

func TestNestedRepositoriesAndHookFoldersAreProtected(t *testing.T) {
	w := newWorld(t)
	w.withGit(`git config --global core.hooksPath .githooks; repo project; cd project; repo a/b/nested
		git init -q --bare a/bare; git config include.path ../shared.config; mkdir scripts; touch scripts/check
		ln -s ../../scripts/check .git/hooks/pre-push`)
	out := w.sh("", "mkdir .githooks a/b/nested/.githooks; "+plantIn("{.,a/b/nested}/.githooks/pre-commit")+
		plantIn("a/{b/nested/.git,bare}/{config,hooks/update} shared.config scripts/check"))
	expect(t, out, "kept 8 changes")
	w.expectUnplanted()
}

func TestNoOtherRepositorysObjectsAreBorrowed(t *testing.T) {
	w := newWorld(t)
	w.withGit("repo project; repo project/nested")
	out := w.gitInside(`git clone -q --shared . shared; echo ~/planted/objects >.git/objects/info/alternates
		cd nested/.git/objects; mkdir new; echo ~/planted/objects >new/alternates; rmdir info; mv new info`)
	expect(t, out, "kept 3 changes", "shared/.git/config: sets remote.origin.url", "!shared/.git/objects")
	w.expectUnplanted()
	w.withGit("git -C project/shared fsck")
}

func TestARepositoryThatARunMakesRunsNothing(t *testing.T) {
	w := newWorld(t)
	w.withGit("mkdir -p project/old/deep")
	out := w.sh("", `git init -q; git init -q old/deep; git init -q new/deep; git init -q --bare new/bare
		git init -q /tmp/moved; git -C /tmp/moved config core.pager planted; cp -r /tmp/moved old
		mkdir by-hand; `+plantIn("by-hand/config")+`mkdir by-hand/{objects,refs}; cp .git/HEAD by-hand
		mkdir late; `+plantIn("late/config")+`mv late old/.git
		`+plantIn("{.git,old/deep/.git,new/deep/.git,new/bare}/{config,hooks/pre-commit}"))
	expect(t, out, "kept 11 changes")
	w.expectUnplanted()
	expect(t, w.withGit("cd project; for dir in . old/deep new/{deep,bare}; do git -C $dir config core.bare; done"),
		"^false\nfalse\nfalse\ntrue\n$")
}

func TestWhatOneRunPreparesTheNextCannotWake(t *testing.T) {
	const prepare = `mkdir -p node_modules/x/{objects,refs} src .git/modules; cp .git/HEAD node_modules/x
		printf '[core]repositoryformatversion=0\npager=planted\n' | tee $dir/config >/dev/null`
	for name, c := range map[string]struct{ dir, wake, enter string }{
		"the project's root": {".", "mkdir objects refs; mv .git/HEAD .", "."},
		"by a pointer":       {"node_modules/x", "echo gitdir: ../node_modules/x >src/.git", "src"},
		"by a module's link": {
			"node_modules/x",
			"ln -s ../../node_modules/x .git/modules; echo gitdir: ../node_modules/x >src/.git", "src",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withGit("repo project")
			w.gitInside("dir=" + c.dir + "; " + prepare)
			expect(t, w.gitInside(c.wake), "warden review")
			expect(t, w.withGit("git -C project/"+c.enter+" config core.pager || true"), "!planted")
		})
	}
}

func TestAWorktreeWakesNoHookThatAnEarlierRunLeft(t *testing.T) {
	w := newWorld(t)
	w.withGit("repo project; cd project; put .githooks/pre-push mine; git config core.hooksPath .githooks")
	expect(t, w.gitInside(`git worktree add -q real; git worktree move real moved; mkdir -p {a,b}/.githooks
		echo planted | tee {a,b}/.githooks/post-index-change`), quietEnd)
	// The second pointer is open until the run ends, and is settled only then.
	out := w.gitInside("exec 3>b/.git; echo gitdir: ../.git/worktrees/real | tee a/.git >&3")
	expect(t, out, "kept 2 changes", "b/.githooks/post-index-change: is new")
	w.expectUnplanted()
}

func TestTheCommandKeepsNoWayToAFileThatItMovedIntoPlace(t *testing.T) {
	w := newWorld(t)
	w.withGit("mkdir -p project/node_modules")
	out := w.gitInside(`repo /tmp/a; mkdir node_modules/{linked,open} linked open
		for name in linked open; do cp -r /tmp/a/.git node_modules/$name/git; done
		ln node_modules/linked/git/config other; exec 3<node_modules/open/git/config
		for name in linked open; do mv node_modules/$name/git $name/.git; git -C $name branch topic; done
		` + plantIn("other /dev/fd/3") + "rm other")
	expect(t, out, quietEnd)
	w.expectUnplanted()
	expect(t, w.withGit("cd project; git -C linked config core.bare; git -C open config core.bare"), "^false\nfalse\n$")
}

func TestARepositoryStaysGuardedWhereNoneIsSearchedFor(t *testing.T) {
	w := newWorld(t)
	w.withGit("repo project; mkdir -p project/node_modules/{@a,link,proc} project/d")
	out := w.gitInside(`repo a; mv a node_modules/@a/moved; repo b; mv b d/node_modules
		` + plantIn("node_modules/@a/moved/.git/config d/node_modules/.git/config") + `
		repo node_modules/e; mv node_modules/e/.git node_modules/e/git; ` + plantIn("node_modules/e/git/config") + `
		mv node_modules/e/git /proc/$$/cwd/node_modules/proc/.git
		ln -s node_modules/link/.git link; echo gitdir: /tmp >link`)
	expect(t, out, "kept 4 changes", "link/.git: is new")
	w.expectUnplanted()
}

func TestGitOnTheHostWritesThroughNoPlantedLink(t *testing.T) {
	w := newWorld(t)
	w.withGit("repo project; echo mine >victim")
	out := w.sh("", `ln -sf ~/victim .git/COMMIT_EDITMSG; rm .git/logs/HEAD; ln -s ~/victim .git/logs/HEAD
		mkdir heads; ln -s ~/victim heads/main; rm -r .git/logs/refs/heads; mv heads .git/logs/refs`)
	expect(t, out, "logs/HEAD: becomes a link", "heads/main: becomes a link", "!saved while")
	expect(t, w.withGit("git -C project commit -q --allow-empty -m planted; cat victim"), "^mine\n$")
}

func TestAWritableGitFolderIsProtected(t *testing.T) {
	w := newWorld(t)
	w.withGit(`repo leaf; repo main; git clone --bare main bare; cd main
		git submodule add ~/leaf libs/foo; git worktree add ../tree; touch .git/worktrees/tree/config.worktree`)
	out := w.sh("--write ../main/.git --write ../bare", `git -C ~/bare worktree add -q ~/project/new
		cd ~/main/.git; echo written >description; `+plantIn("{.,~/bare,modules/libs/foo}/{config,hooks/pre-commit}")+
		plantIn("worktrees/tree/{commondir,config.worktree} commondir"))
	expect(t, out, "kept 9 changes")
	w.expectUnplanted()
	expect(t, w.withGit("cat main/.git/description; git -C project/new log --format=%s"), "^written\nfirst\n$")
}

func TestALinkedWorktreeWorks(t *testing.T) {
	for name, setUp := range map[string]string{
		"usual": "git -C main worktree add ../project",
		"relative": `git -C main worktree add ../project; echo gitdir: ../main/.git/worktrees/project >project/.git
			echo ../../../../project/.git >main/.git/worktrees/project/gitdir`,
		"bare": "git clone --bare main bare; git -C bare worktree add ../project; git -C bare worktree add other",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withGit("repo leaf; repo main; " + setUp + "; git -C project submodule add ~/leaf libs/foo")
			out := w.sh("", `own=$(git rev-parse --git-dir); common=$(git rev-parse --git-common-dir)
				touch new; git add new; git commit -qm inside; git remote add fork https://example.com/fork
				`+plantIn(".git ~/bare/other/.git $own/commondir")+
				plantIn("{$common,$own/modules/libs/foo}/{config,hooks/pre-commit}")+"rm .git")
			expect(t, out, "kept 6 changes", ` \.git: is removed`)
			w.expectUnplanted()
			w.withGit("cd project; git cat-file -e HEAD:new; git remote get-url fork")
		})
	}
}

func TestAPlantedGitFileOpensNothing(t *testing.T) {
	const forge = `mkdir -p own/{objects,refs,worktrees/x}; touch own/HEAD; echo gitdir: own/worktrees/x >.git
		echo $PWD/.git >own/worktrees/x/gitdir; echo ~/main/.git >own/worktrees/x/commondir`
	for name, plant := range map[string]string{
		"a repository":      "echo gitdir: ~/main/.git >.git",
		"another's entry":   "cp ~/tree/.git .",
		"a link to another": "ln -s ~/tree/.git .",
		"a link back":       "cp ~/tree/.git .; rm -r ~/tree; ln -s project ~/tree",
		"a forged entry":    forge,
		"a pipe":            forge + "; rm own/worktrees/x/gitdir; mkfifo own/worktrees/x/gitdir",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withGit("repo main; git -C main worktree add ../tree; mkdir project; cd project; " + plant)
			out := w.sh("", plantIn(".git ~/main/.git/{description,worktrees/tree/HEAD}")+"ls ~/main/.git; touch new")
			expect(t, out, "No such file", "exit status 0$")
			w.expectUnplanted()
		})
	}
}

func TestAProtectedLinkUncoversNothing(t *testing.T) {
	w := newWorld(t)
	w.writeUserFile(".ssh/id", "private")
	w.withGit(`repo project; cd project; mkdir .git/modules; touch real; git config include.path ../link
		ln -s ~/.ssh/id .mcp.json; ln -s ~/.ssh/id .git/modules; ln -s ~/.ssh/id link
		ln -s ../../real .git/modules`)
	out := w.sh("", plantIn("real")+"cat ~/.ssh/id .mcp.json .git/modules/id link")
	expect(t, out, "!private", "No such file")
	w.expectUnplanted()
}
