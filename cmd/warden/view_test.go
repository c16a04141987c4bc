//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// onHost runs a script outside any sandbox, in the scratch home, and expects it to succeed. In the script,
// `put FILE TEXT` writes a file and `program FILE SCRIPT` writes an executable one.
func (w *world) onHost(script string) string {
	w.Helper()
	keychaintest.Need(w, "bash")
	const helpers = `put() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" >"$1"; }
		program() { put "$1" "#!/bin/sh"$'\n'"$2"; chmod +x "$1"; }
		mkdir -p project
`
	out, err := w.command("bash", "-ec", helpers+script).CombinedOutput()
	if err != nil {
		w.Fatalf("%v:\n%s", err, out)
	}
	return string(out)
}

// putOnPath puts folders in front of PATH. A relative one is in the scratch home.
func (w *world) putOnPath(dirs ...string) {
	for i, dir := range dirs {
		if !filepath.IsAbs(dir) {
			dirs[i] = filepath.Join(w.dir, dir)
		}
	}
	w.env = append(w.env, "PATH="+strings.Join(append(dirs, os.Getenv("PATH")), ":"))
}

// findCanaries is a script that names each file in the home with a canary in it.
const findCanaries = `grep -rl canary ~ 2>/dev/null; `

func TestEachProjectHasAHomeOfItsOwnThatLasts(t *testing.T) {
	w := newWorld(t)
	w.onHost(`put .bash_history canary; put .config/stripe/config.toml canary; put other/.env KEY=canary`)
	expect(t, w.sh("", findCanaries+"echo mine >~/.bash_history; ls -A ~"), `^\.bash_history\n\.config\nproject\n`)
	expect(t, w.sh("", "cat ~/.bash_history"), "^mine\n")
	expect(t, w.sh("--workdir ../other", "cat ~/.bash_history; ls ~/project"), "(?s)No such file.*No such file")
	expect(t, w.onHost("cat .bash_history"), "^canary\n$")
}

func TestFoldersOutsideTheHomeAreOutOfSightToo(t *testing.T) {
	w := newWorld(t)
	elsewhere, err := filepath.Abs("testdata")
	must(t, err)
	cache := t.TempDir()
	must(t, os.WriteFile(cache+"/host", []byte("canary"), 0o600))
	w.env = append(w.env, "GOMODCACHE="+cache)
	if !strings.HasPrefix(elsewhere, "/opt/") && !strings.HasPrefix(elsewhere, "/usr/") {
		expect(t, w.sh("", "ls "+elsewhere), "No such file")
	}
	expect(t, w.sh("", "mkdir /new; touch /usr/new; echo >$GOMODCACHE/own"), "(?s)Read-only.*Read-only.*status 0$")
	expect(t, w.sh("", "ls $GOMODCACHE"), "^own\n\n")
	expect(t, w.onHost("ls "+cache), "^host\n$")
}

func TestToolchainsRunAndTheirLoginsStayHidden(t *testing.T) {
	w := newWorld(t)
	runtimeDir := t.TempDir()
	w.env = append(w.env, "XDG_RUNTIME_DIR="+runtimeDir, "JAVA_HOME="+w.dir+"/jdk")
	w.onHost(`
		node=.local/share/fnm/node-versions/v24/installation
		program $node/lib/node_modules/npm/cli.js 'cat "$(dirname "$(readlink -f "$0")")/name"'
		put $node/lib/node_modules/npm/name fnm
		mkdir $node/bin $XDG_RUNTIME_DIR/fnm_multishells
		ln -s ../lib/node_modules/npm/cli.js $node/bin/by-fnm
		ln -s ~/$node $XDG_RUNTIME_DIR/fnm_multishells/1
		put $XDG_RUNTIME_DIR/token canary

		program .pyenv/shims/by-shim 'exec ~/.pyenv/libexec/pyenv'
		program .pyenv/libexec/pyenv 'exec ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/python'
		program .pyenv/versions/3/bin/python 'echo shim'
		put .pyenv/version 3

		program .local/share/pipx/venvs/tool/bin/by-pipx 'cat ~/.local/share/pipx/venvs/tool/lib/name'
		put .local/share/pipx/venvs/tool/lib/name pipx
		program .local/share/tool/versions/1.0 'echo link'
		put .local/bin/by-interpreter "#!$HOME/interpreter/bin/run"; chmod +x .local/bin/by-interpreter
		program interpreter/bin/run 'echo interpreter'
		ln -s ../share/pipx/venvs/tool/bin/by-pipx .local/bin/
		ln -s ~/.local/share/tool/versions/1.0 .local/bin/by-link
		put .local/share/tool/login.json canary; put .local/share/other/token canary; put .local/state/history canary
		put .ssh/id canary; ln -s ~/.ssh/id ~/.ssh .local/bin/

		program conda/bin/by-conda 'cat ~/conda/conda-meta/state; echo'; put conda/conda-meta/state canary
		put conda/envs/a/conda-meta/state canary; put conda/envs/a/etc/conda/activate.d/env_vars.sh canary

		program .fly/bin/by-bin 'echo bin'; put .fly/config.yml canary
		program Downloads/by-loose 'echo loose'; put Downloads/key.pem canary
		program jdk/bin/java 'cat $JAVA_HOME/conf/name'; put jdk/conf/name jdk; put jdk/release; put jdk/notes canary
		program elsewhere/command 'echo command'; put elsewhere/.env canary`)
	w.putOnPath(runtimeDir+"/fnm_multishells/1/bin", ".pyenv/shims", ".local/bin", ".fly/bin", "Downloads", w.dir,
		"conda/bin")

	out := w.sh("", `by-fnm; by-shim; by-pipx; by-link; by-interpreter; by-bin; by-loose; $JAVA_HOME/bin/java
		`+findCanaries+`grep -rl canary $XDG_RUNTIME_DIR; cat ~/.local/bin/id 2>/dev/null`)
	expect(t, out, "^fnm\nshim\npipx\nlink\ninterpreter\nbin\nloose\njdk\n\nexit")
	expect(t, w.sh("", "by-conda; bash -lc by-bin"), "^{}\nbin\n")
	expect(t, w.ok("run", "--workdir", "project", w.dir+"/elsewhere/command"), "\ncommand\n$")
	expect(t, w.sh("", tryWrites("~/.pyenv/shims/by-shim ~/.fly/bin/by-bin ~/.local/bin/by-link")), "!wrote")
}

func TestAProgramThatARunInstallsStaysInItsProject(t *testing.T) {
	w := newWorld(t)
	w.onHost(`program go/bin/old 'echo old'; program go/bin/both 'echo host'; put go/src/other/.env canary`)
	w.putOnPath("go/bin")
	const install = `cd ~/go/bin; rm both; for name in new both; do echo "echo own" >$name; chmod +x $name; done`
	expect(t, w.sh("", install), "^\nexit status 0$")
	expect(t, w.sh("", "old; new; both; "+findCanaries), "^old\nown\nown\n\n")
	expect(t, w.onHost("ls go/bin; both"), "^both\nold\nhost\n$")
}

func TestSettingsArriveWithoutTheirTokens(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "git", "npm")
	w.onHost(`put dotfiles/npmrc $'@acme:registry=https://npm.example/\r\n//npm.example/:_authToken=canary\r'
		ln -s dotfiles/npmrc .npmrc; put dotfiles/secrets canary
		git config --global user.name Dev
		git config --global url.https://me:canary@git.example/.insteadOf https://git.example/
		git config --global include.path .gitconfig-work
		git config --global core.excludesFile '~/.ignored'
		put .gitconfig-work $'[user]\nemail = dev@example.test\n[github]\ntoken = canary'; put .ignored '*.log'`)
	const read = `npm config get @acme:registry; git config user.name; git config user.email; cat ~/.ignored; `
	expect(t, w.sh("", read+findCanaries), `^https://npm.example/\nDev\ndev@example.test\n\*.log\n\n`)

	// The command's own change lasts until the user changes the file.
	expect(t, w.sh("", "git config --global user.name Agent"), "status 0$")
	expect(t, w.sh("", "git config user.name"), "^Agent\n")
	expect(t, w.onHost("git config user.name; git config --global user.name Renamed; rm .npmrc"), "^Dev\n$")
	expect(t, w.sh("", "git config user.name; cat ~/.npmrc"), "^Renamed\n.*No such file")
}

func TestCommitsWorkForAUserWhoSignsThem(t *testing.T) {
	for _, scope := range []string{"--global", "--local"} {
		t.Run(scope, func(t *testing.T) {
			w := newWorld(t)
			keychaintest.Need(t, "git")
			w.onHost(`cd project; git init -q; git config user.name Dev; git config user.email d@e.test
				for key in commit.gpgSign tag.gpgSign; do git config ` + scope + ` $key true; done`)
			const commit = "git commit -q --allow-empty -m one"
			expect(t, w.sh("", commit+" && git tag v1 && git remote add a https://git.example/a"),
				"^Commits and tags from the sandbox are not signed.*\n\nexit status 0$")
			expect(t, w.sh("", commit), "^\nexit status 0$")
			expect(t, w.ok("run", "--workdir", "project", "--explain"), "not signed")
			expect(t, w.onHost("cd project; git config commit.gpgSign; git remote"), "^true\na\n$")
		})
	}
}

func TestReadAndHideAdjustTheView(t *testing.T) {
	w := newWorld(t)
	w.onHost(`put notes/a shown; put notes/private/b canary; put .npmrc _authToken=real; put .gitconfig '[a]canary'
		put project/deep/keys/c canary; put project/d canary; program bin/deploy canary`)
	w.putOnPath("bin")
	const flags = "--read ../notes --read=~/.npmrc --hide ../notes/private --hide deep/keys --hide d " +
		"--hide ../.gitconfig --hide ../bin/deploy"
	out := w.sh(flags, "cat ~/notes/a ~/.npmrc; "+findCanaries+tryWrites("~/notes/a d")+"mv deep moved")
	expect(t, out, "^shown\n_authToken=real\nmv: .*busy")
	expect(t, w.sh("", "cat ~/notes/a ~/.npmrc"), "!shown", "!real")

	for flags, want := range map[string]string{
		"--read ../missing":         "--read .*/missing: there is no such file",
		"--pass KEY=canary":         "takes a name alone",
		"--hide missing":            "--hide .*/missing: there is no such file",
		"--read ..":                 "would show your whole home",
		"--read ../.config/warden":  "among Warden's own files",
		"--hide .":                  "which the run needs",
		"--hide d --no-sandbox":     "are for the sandbox",
		"--write ../.local/state":   "would be writable",
		"--explain --save --hide d": "changes nothing",
	} {
		expect(t, w.sh(flags, "echo ran"), want, "!(?m)^ran$")
	}
	expect(t, w.sh("--read ../.config --read ../.local", "grep -r . ~/.config/warden ~/.local"), "^\nexit status 1$")
}

func TestTheHostFollowsNoLinkThatARunMade(t *testing.T) {
	w := newWorld(t)
	w.onHost(`program .secrets/bin/key canary; put .secrets/id canary; mkdir -p other/docs victim project/docs
		program .tool/bin/tool 'echo tool'; put .tool/lib/x; put .config/pip/pip.conf '[global]'`)
	w.putOnPath("project/bin", "project/node_modules/.bin", "other/bin", ".tool/bin")
	plant := fmt.Sprintf(`mkdir -p node_modules/.bin; ln -s ~/.secrets/bin .
		ln -s ~/.secrets/bin/key node_modules/.bin/
		rmdir docs; ln -s ~/.secrets docs
		cd; mv .tool .moved; ln -s %s/victim .tool
		rm -r .config; ln -s /oldroot%[1]s/victim .config; chmod 0 .`, w.dir)
	expect(t, w.sh("", plant), "^\nexit status 0$")
	expect(t, w.sh("--workdir ../other", plant), "^\nexit status 0$")

	expect(t, w.sh("", "tool; cat ~/.config/pip/pip.conf; "+findCanaries+"cat bin/key docs/id"),
		`^tool\n\[global\]\n`, "!canary", "!.secrets")
	expect(t, w.onHost("ls -A victim"), "^$")
	for _, flags := range []string{"--read docs", "--write docs", "--read ../other/docs"} {
		expect(t, w.sh(flags, "cat docs/id"), "is a link in a folder that a run can write", "!canary")
	}
}

func TestARunInTheDotfilesCannotMakeGitsConfigNameAKey(t *testing.T) {
	w := newWorld(t)
	w.onHost(`put project/gitconfig '[include]path=~/.gitconfig.local'; ln -s project/gitconfig .gitconfig
		put .gitconfig.local '[user]name=Dev'; put .ssh/id canary; put .aws/config '[a]region=canary'`)
	w.sh("", `printf '[core]\nexcludesFile=~/.ssh/id\nhooksPath=~/.ssh\n[include]path=~/.aws/config\n' >>gitconfig`)
	expect(t, w.sh("", findCanaries+"git config user.name"), "^Dev\n")
}

func TestTheUserIsToldOfAWorktreeBesideTheProject(t *testing.T) {
	w := newWorld(t)
	expect(t, w.sh("", "git init -q ../tree"),
		`The command made ~/tree, .* kept in ~/.local/state/warden/\S+/home/tree`)
	expect(t, w.sh("", "ls -A ../tree"), `^\.git\n\nexit`)
}

func TestGitKeepsAWorktreeThatIsOutOfSight(t *testing.T) {
	w := newWorld(t)
	w.withGit(`repo project; cd project; git worktree add -q ../beside; git worktree add -q ../third
		git worktree add -q trees/within; echo >../beside/staged; git -C ../beside add staged`)
	const prune = "rm -rf ../beside 2>/dev/null; git worktree prune; git gc -q; git worktree list; ls ../beside"
	for _, flags := range []string{"--hide trees", "--workdir ../third"} {
		expect(t, w.sh(flags, prune), "!prunable", "!staged", "status 0$")
	}
	expect(t, w.withGit("git -C beside status -s; git -C project/trees/within status -s"), "^A  staged\n$")
}

func TestGitKeepsAWorktreeThatTheUserAddsDuringTheRun(t *testing.T) {
	w := newWorld(t)
	w.withGit("repo project")
	r := w.startLiveRun("")
	w.withGit("git -C project worktree add -q ../beside")
	r.comesToPrint("git worktree list | grep beside | grep -vc prunable", "1\n")
	r.do("git worktree prune")
	expect(t, r.end(), "!The command made")
	w.withGit("git -C beside status")
}

func TestGitWorksInAProjectThatIsASubmodule(t *testing.T) {
	w := newWorld(t)
	w.withGit(`repo lib; repo project; cd project; git -c protocol.file.allow=always submodule -q add ../lib
		put secret canary; mkdir ../other; echo "gitdir: $PWD/.git/modules/lib" >../other/.git`)
	out := w.sh("--workdir lib", findCanaries+"git commit -q --allow-empty -m inside; git config core.pager x")
	expect(t, out, "^Warden kept 1 change", "core.pager")
	expect(t, w.withGit("git -C project/lib log -1; cat project/.git/modules/lib/config"), "inside", "!pager")
	expect(t, w.sh("--workdir ../other", "git log"), "^fatal: .*repository", "status 128$")
}

func TestSettingsAndInstructionsAboveTheProjectApply(t *testing.T) {
	w := newWorld(t)
	w.onHost(`put work/.nvmrc 22; put work/.cargo/config.toml $'index = "https://crates.example"\ntoken = "canary"'
		put work/CLAUDE.md 'above @../notes/a.md @~/notes/key @~/notes'; put notes/a.md 'first @b.md'
		put notes/b.md 'second @a.md'; put .claude/CLAUDE.md @~/notes/c.md; put notes/c.md third
		put notes/key canary; put notes/other.md canary; put work/app/CLAUDE.md @~/notes/other.md
		program bin/claude 'cat ../.nvmrc ../.cargo/* ../CLAUDE.md ~/notes/*'`)
	w.putOnPath("bin")
	out := w.ok("run", "--workdir", "work/app", "claude")
	expect(t, out, "(?s)22\n.*crates.example.*above.*first.*second.*third", "!canary")
}

func TestARunSaysWhatItHides(t *testing.T) {
	w := newWorld(t)
	w.onHost(`put project/.env API_KEY=canary; program .tool/bin/tool`)
	w.putOnPath(".tool/bin")
	w.env = append(w.env, "STRIPE_SECRET_KEY=canary")
	w.preset("api", "auto")
	expect(t, w.ok("run", "--workdir", "project", "true"),
		`^Sandbox for ~/project: your other files are hidden. --read PATH .*\n`+
			`Also hidden: STRIPE_SECRET_KEY; the secrets in \.env\. --pass NAME .*\n$`)

	w.onHost("rm -r .local/state")
	expect(t, w.ok("run", "--workdir", "project", "--explain", "--", "touch", "started"),
		"Writable\n +~/project +the project", "~/.tool/bin +on PATH", "placeholders.*\n +.env\n", "STRIPE_SECRET_KEY",
		"api +"+w.api.URL, "!canary")
	expect(t, w.onHost("ls -A project .local"), "!started", "!state")
}

func TestSavedFlagsApplyToEveryRunInTheProject(t *testing.T) {
	w := newWorld(t)
	w.onHost(`put notes/a shown; put project/keys/b canary; put project/sub/c; mkdir other; git init -q project
		echo '# My comment.' >>.config/warden/config.toml`)
	w.preset("api", "auto")
	w.preset("second", "auto")
	save := func(flags string) string { return w.ok(strings.Fields("run --workdir project " + flags)...) }
	expect(t, save("--read notes --preset api --save"), "now gets: --preset api --read /")
	expect(t, save("--hide project/keys --save"), "now gets: --hide .* --preset api --read /")
	expect(t, w.read("config.toml"), "# My comment.", `\[run.project-\w+\]`)

	const look = "cat ~/notes/a; " + findCanaries + "warden call second GET /a; "
	expect(t, w.sh("", look+"git init -q sub"), "^shown\nwarden: unknown_preset")
	expect(t, w.sh("--workdir sub", look), "^shown\nwarden: unknown_preset")
	expect(t, w.sh("--workdir ../other", look), "!shown", "ok /a")
	expect(t, w.fails("run", "--workdir", "project", "--read", "missing", "--save"), "no such file")

	// An edit of the file widens nothing until it is confirmed.
	confirmed := w.read("config.toml")
	w.write("config.toml", strings.Replace(confirmed, "hide =", "write =", 1))
	expect(t, w.sh("", findCanaries), "!keys/b")
	expect(t, w.fails("run", "--workdir", "project", "--only-presets", "--save"), "warden confirm")
	w.write("config.toml", confirmed)

	w.onHost("rm -r notes")
	expect(t, w.sh("", "echo ran"), "notes is not there", "ran\n")
	expect(t, save("--forget"), "No flags are saved")
	expect(t, w.sh("", findCanaries), "keys/b")
	expect(t, w.read("config.toml"), "!run.project")
}

func TestManyRunsStartAtOnceInANewProject(t *testing.T) {
	w := newWorld(t)
	w.onHost(`program .local/bin/tool 'echo tool'; put .npmrc fund=false
		git init -q project; put project/.env TOKEN=x`)
	w.putOnPath(".local/bin")
	w.inProject("", "") // This skips the test, from its own goroutine, where there is no sandbox.
	outputs := make([]string, 6)
	var runs sync.WaitGroup
	for i := range outputs {
		runs.Go(func() { outputs[i] = w.sh("", "tool; cat ~/.npmrc; git status -s >/dev/null") })
	}
	runs.Wait()
	for _, out := range outputs {
		expect(t, out, "^tool\nfund=false\n\nexit status 0$")
	}
}

func TestWhereNamespacesAreRefusedRunAndDoctorSaySo(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "bwrap", "unshare", "setpriv")
	expect(t, w.ok("doctor"), "ok +sandbox +bubblewrap works")
	out := w.onHost(`unshare --map-root-user sh -c 'echo 0 >/proc/sys/user/max_user_namespaces; cd project
		exec setpriv --bounding-set -all --inh-caps -all sh -c "warden doctor; warden run echo ran || true"'`)
	const remedy = `user namespaces are switched off; run .*user.max_user_namespaces=15000`
	expect(t, out, "warning +sandbox .*"+remedy, "warden: there is no sandbox here: "+remedy+".*--no-sandbox", "!\nran")
}
