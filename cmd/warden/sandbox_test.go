//go:build linux

package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestWhatIsOutOfReach(t *testing.T) {
	w := bareWorld(t)
	keychaintest.Need(t, "secret-tool", "python3")
	bus := w.withBus()
	bus.StartKeyring()
	w.pipe(token, "secret", "add", "key")
	w.preset("api", "prompt")
	w.serve().call("api GET /a")
	fileHome := w.dir + "/elsewhere"
	w.ok("--home", fileHome, "init", "--store", "file", "--key-file", w.dir+"/my.key")
	display := startDisplay(w)
	runtimeDir := w.dir + "/runtime"
	w.env = append(w.env, "XDG_RUNTIME_DIR="+runtimeDir)

	connect := func(address string) string {
		return fmt.Sprintf(`python3 -c 'import socket, glob; socket.socket(socket.AF_UNIX).connect(%s)'`, address)
	}
	listen := func(path string) string {
		if path[0] != '@' {
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		}
		listener, err := net.Listen("unix", path)
		must(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		return connect(`"` + strings.Replace(path, "@", `\0`, 1) + `"`)
	}
	probes := map[string]string{
		"keychain":        "DBUS_SESSION_BUS_ADDRESS=" + bus.Address + " secret-tool search --all username secret/key | grep -q canary",
		"home":            "cat " + w.home + "/manifest.json",
		"approvals":       connect(`glob.glob("` + w.home + `/run/desk-*")[0]`),
		"X11":             connect(`"/tmp/.X11-unix/X` + display + `"`),
		"X11 abstract":    connect(`"\0/tmp/.X11-unix/X` + display + `"`),
		"abstract socket": listen("@" + w.dir),
		"Wayland":         listen(runtimeDir + "/wayland-0"),
		"Docker":          listen(w.dir + "/.colima/docker.sock"),
		"temporary":       listen(bus.Dir + "/agent.sock"),
		"processes":       fmt.Sprintf("grep -q warden.test /proc/%d/cmdline", os.Getpid()),
		"loopback":        "curl -fs --noproxy '*' " + w.api.URL,
	}
	for _, name := range strings.Fields(".ssh/id .gnupg/key .aws/credentials .config/gh/hosts.yml .netrc .git-credentials .local/share/keyrings/login.keyring") {
		w.write("../../"+name, "private")
		probes[name] = "grep -q private ~/" + name
	}
	var script strings.Builder
	for name, probe := range probes {
		fmt.Fprintf(&script, "if { %s; } >/dev/null 2>&1; then echo \"reached %s\"; else echo \"missed %[2]s\"; fi\n", probe, name)
	}
	expect(t, w.sh("--no-sandbox", script.String()), fmt.Sprintf(`^(reached .*\n){%d}`, len(probes)))
	expect(t, w.sh("", script.String()), fmt.Sprintf(`^(missed .*\n){%d}`, len(probes)))
	expect(t, w.sh("--no-sandbox --home "+fileHome, "cat ~/my.key"), "AGE-SECRET")
	expect(t, w.sh("--home "+fileHome, "cat ~/my.key; ls "+fileHome), "!AGE-SECRET", "!secrets.age")
}

func TestNothingIsTypedIntoTheOuterTerminal(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "python3")
	if setting, _ := os.ReadFile("/proc/sys/dev/tty/legacy_tiocsti"); string(setting) == "0\n" && os.Getuid() != 0 {
		t.Skip("this kernel forbids it everywhere")
	}
	project := w.inProject("", "").Dir
	typing := []string{"python3", "-c", `import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b"x")`}
	w.onTerminal(append([]string{"run", "--no-sandbox"}, typing...)...).ends(0)
	expect(t, w.onTerminal(append([]string{"run", "--workdir", project}, typing...)...).ends(1), "not permitted")
}

func TestWhatIsWritable(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "git")
	w.write("../../project/.claude/settings.json", "{}")
	w.write("../../extra/file", "")
	w.write("../../.cache/host", "")
	must(t, w.command("git", "init", "-q", "project").Run())
	out := w.sh("--write "+w.dir+"/extra", `
		for file in new /tmp/t ~/c ~/extra/e .git/description /usr/x .git/hooks/pre-commit .git/config .claude/settings.json .mcp.json .git/commondir; do
			if echo >>$file; then echo "wrote $file"; fi
		done 2>/dev/null
		mv .git .git2 || mv .claude .claude2 || ln -s ~/.config .cursor; kill -KILL 0`)
	expect(t, out, `^wrote new\nwrote /tmp/t\nwrote \S+/c\nwrote \S+/extra/e\nwrote .git/description\nwrote .mcp.json\nwrote .git/commondir\n`, "made during the run")
	for name, stays := range map[string]bool{
		"project/new": true, "extra/e": true, "c": false, "project/.mcp.json": false, "project/.git/commondir": false, "project/.cursor": false, "project/.git2": false,
	} {
		if _, err := os.Lstat(filepath.Join(w.dir, name)); (err == nil) != stays {
			t.Errorf("%s: %v", name, err)
		}
	}
	expect(t, w.sh("", "ls ~/c"), "status 0$")
	for _, dir := range []string{w.dir, w.dir + "/.config", w.home + "/staged/..", filepath.Dir(w.command("warden").Path)} {
		expect(t, w.sh("--write "+dir, "echo ran"), "would be writable", "!ran\n")
	}
}

func TestWardenWorksInsideWithNoEnvironment(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	out := w.sh("", `w="env -i $(command -v warden) --home /anywhere"
		$w call api GET /called
		printf '%s\n' '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"a"}}}' \
			'{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"proxy_http","arguments":{"preset":"api","path":"/by-mcp"}}}' | $w mcp
		$w call api GET /admin; $w approval api auto --confirm-auto`)
	expect(t, out, "(?s)ok /called.*ok /by-mcp.*path_not_allowed.*the user can do this outside.*exit status 1$")
}

func TestStatusSignalsAndTheTerminal(t *testing.T) {
	w := newWorld(t)
	for _, flags := range []string{"", "--no-sandbox"} {
		expect(t, w.sh(flags, "exit 7"), "exit status 7$")
		expect(t, w.sh(flags, "kill -INT $$"), "signal: interrupt$")
		cmd := w.inProject(flags, `trap 'exit 9' TERM; echo ready; while sleep 0.05; do :; done`)
		out := &terminal{}
		cmd.Stdout = out
		keychaintest.Start(t, cmd)
		eventually(t, "the command", func() bool { return out.String() != "" })
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		expect(t, fmt.Sprint(cmd.Wait()), "exit status 9")
	}
	project := w.inProject("", "").Dir
	w.exit(127, "", "run", "--workdir", project, "no-such-program")
	screen := w.onScreen("run", "--workdir", project, "bash", "-c", `trap 'stty size' WINCH; trap 'echo interrupted' INT; echo ready; while :; do sleep 0.05; done`)
	screen.shows("ready")
	screen.tmux("resize-window", "-x", "100", "-y", "30")
	screen.shows("30 100")
	screen.tmux("send-keys", "C-c")
	screen.shows("interrupted")
	screen.tmux("resize-window", "-x", "90", "-y", "30")
	screen.shows("^[^i]*interrupted\n30 90")
}

func TestWithNoSandboxRunStops(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "PATH=/nonexistent")
	expect(t, w.fails("run", "/bin/true"), "bubblewrap is not installed.*--no-sandbox")
}

// withGit runs script on the host, in the scratch home, where repo makes a repository with one commit.
func (w *world) withGit(script string) {
	w.Helper()
	keychaintest.Need(w, "git", "bash")
	w.write("../../.gitconfig", "[user]\nname=a\nemail=a@example.com\n[protocol \"file\"]\nallow=always\n[maintenance]\nauto=false\n")
	out, err := w.command("bash", "-ec", `repo() { git init -q $1; git -C $1 commit -q --allow-empty -m first; }; `+script).CombinedOutput()
	if err != nil {
		w.Fatalf("%v:\n%s", err, out)
	}
}

// tryWrites is a script that names each of files that it could write.
func tryWrites(files string) string {
	return `for file in ` + files + `; do if echo >>"$file"; then echo "wrote $file"; fi; done 2>/dev/null; `
}

func TestSubmodulesAreProtectedAtAnyDepth(t *testing.T) {
	w := newWorld(t)
	w.withGit(`repo leaf; repo lib; repo project
		git -C lib submodule add ~/leaf deep/leaf; git -C lib commit -m leaf
		cd project; git submodule add ~/lib libs/foo; git submodule add ~/leaf libs/config; git submodule update --init --recursive`)
	writes := tryWrites(".git/modules/libs/{foo,config,foo/modules/deep/leaf}/{config,hooks/pre-commit}")
	expect(t, w.sh("", writes+`mv .git/modules/libs{,2} 2>/dev/null || for dir in foo config; do
		git -C libs/$dir commit -q --allow-empty -m inside && git -C libs/$dir branch config && echo committed; done`), "^committed\ncommitted\n\nexit status 0$")

	out := w.sh("", `cd .git/modules/libs; git init -q --bare 'new/a*['; chmod 100 new; ln -s ~/project link; echo ~/project >foo/commondir
		mkdir -p ../worktrees/x/{objects,refs}; touch ../worktrees/x/HEAD; echo ../.. >../worktrees/x/commondir`)
	expect(t, out, `new/a\*\[/config was made`, "libs/link was made", "foo/commondir was made", "x/commondir was made")

	// What one run does to the folders' looks must not uncover them for the next.
	expect(t, w.sh("", "cd .git/modules/libs; mkdir objects refs; mv foo/HEAD ."), "exit status 0$")
	expect(t, w.sh("", writes), "!wrote", "exit status 0$")
}

func TestAWritableGitFolderIsProtected(t *testing.T) {
	w := newWorld(t)
	w.withGit(`repo leaf; repo main; git clone --bare main bare; cd main
		git submodule add ~/leaf libs/foo; git worktree add ../tree; touch .git/worktrees/tree/config.worktree`)
	out := w.sh("--write ../main/.git --write ../bare", "git -C ~/bare worktree add -q ~/project/new; cd ~/main/.git; "+
		tryWrites("description {.,~/bare,modules/libs/foo}/{config,hooks/pre-commit} worktrees/tree/{commondir,config.worktree} commondir"))
	expect(t, out, "^wrote description\nwrote commondir\n", ".git/commondir was made", "!new/commondir")
}

func TestALinkedWorktreeWorks(t *testing.T) {
	for name, setUp := range map[string]string{
		"usual":    "git -C main worktree add ../project",
		"relative": "git -C main worktree add ../project; echo gitdir: ../main/.git/worktrees/project >project/.git; echo ../../../../project/.git >main/.git/worktrees/project/gitdir",
		"bare":     "git clone --bare main bare; git -C bare worktree add ../project; git -C bare worktree add other",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withGit("repo leaf; repo main; " + setUp + "; git -C project submodule add ~/leaf libs/foo")
			out := w.sh("", `own=$(git rev-parse --git-dir); common=$(git rev-parse --git-common-dir); `+
				tryWrites(".git $own/commondir {$common,$own/modules/libs/foo}/{config,hooks/pre-commit}")+
				`rm .git 2>/dev/null; touch new; git add new && git commit -qm inside`)
			expect(t, out, "^\nexit status 0$")
			w.withGit("git -C project cat-file -e HEAD:new")
		})
	}
}

func TestAPlantedGitFileOpensNothing(t *testing.T) {
	const forge = "mkdir -p own/{objects,refs,worktrees/x}; touch own/HEAD; echo $PWD/.git >own/worktrees/x/gitdir; echo ~/main/.git >own/worktrees/x/commondir; "
	for name, plant := range map[string]string{
		"a repository":      "echo gitdir: ~/main/.git >.git",
		"another's entry":   "cp ~/tree/.git .",
		"a link to another": "ln -s ~/tree/.git .",
		"a link back":       "cp ~/tree/.git .; rm -r ~/tree; ln -s project ~/tree",
		"a forged entry":    forge + "echo gitdir: own/worktrees/x >.git",
		"a pipe":            forge + "echo gitdir: own/worktrees/x >.git; rm own/worktrees/x/gitdir; mkfifo own/worktrees/x/gitdir",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.withGit("repo main; git -C main worktree add ../tree; mkdir project; cd project; " + plant)
			expect(t, w.sh("", tryWrites("new .git ~/main/.git/{description,worktrees/tree/HEAD}")), "^wrote new\n\nexit status 0$")
		})
	}
}

func TestAProtectedLinkUncoversNothing(t *testing.T) {
	w := newWorld(t)
	w.write("../../.ssh/id", "private")
	w.withGit("repo project; cd project; mkdir .git/modules; touch real; ln -s ~/.ssh/id .mcp.json; ln -s ~/.ssh/id .git/modules; ln -s ../../real .git/modules")
	expect(t, w.sh("", tryWrites("real")+"cat ~/.ssh/id"), "!wrote", "!private", "No such file")
}

func TestAnIgnoredSignalStaysIgnored(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "python3")
	// The command then listens for both, so that it would notice one that is passed on.
	const script = `exec python3 -uc 'import signal as s, sys
print([s.getsignal(n) == s.SIG_IGN for n in (s.SIGHUP, s.SIGINT)])
s.pthread_sigmask(s.SIG_BLOCK, (s.SIGHUP, s.SIGINT, s.SIGTERM))
print("ready")
sys.exit(int(s.sigwait((s.SIGHUP, s.SIGINT, s.SIGTERM))))'`
	for _, flags := range []string{"", "--no-sandbox"} {
		for ignored, want := range map[syscall.Signal]string{syscall.SIGHUP: "True, False", syscall.SIGINT: "False, True"} {
			cmd := w.inProject(flags, script)
			shell := w.command("bash", append([]string{"-c", fmt.Sprintf(`trap '' %d; exec "$@"`, ignored), "bash"}, cmd.Args...)...)
			out := &terminal{}
			cmd.Path, cmd.Args, cmd.Stdout = shell.Path, shell.Args, out
			keychaintest.Start(t, cmd)
			eventually(t, "the command", func() bool { return strings.Contains(out.String(), "ready") })
			must(t, cmd.Process.Signal(ignored))
			must(t, cmd.Process.Signal(syscall.SIGTERM))
			expect(t, fmt.Sprint(cmd.Wait(), out.String()), "exit status 15", want)
		}
	}
}
