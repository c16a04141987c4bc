//go:build linux

package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// guardedWorld is a world whose project has been set up by script, on the host.
func guardedWorld(t *testing.T, script string) *world {
	t.Helper()
	w := newWorld(t)
	w.isNeverRoot = true
	keychaintest.Need(t, "git", "bash")
	w.writeUserFile(".gitconfig", "[user]\nname=a\nemail=a@example.com\n[maintenance]\nauto=false\n")
	must(t, os.Mkdir(filepath.Join(w.dir, "project"), 0o700))
	w.hostShell(script)
	return w
}

// hostShell runs script in the project, outside the sandbox, and returns what it printed.
func (w *world) hostShell(script string) string {
	w.Helper()
	out, err := w.command("bash", "-ec", "cd project; "+script).CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// expectProject checks all that the host's project has beside .git, as "folder/", "link>target" and "file=words".
func (w *world) expectProject(want string) {
	w.Helper()
	var items []string
	project := os.DirFS(filepath.Join(w.dir, "project"))
	must(w, fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			items = append(items, name+"/")
		case entry.Type() == fs.ModeSymlink:
			target, _ := fs.ReadLink(project, name)
			items = append(items, name+">"+target)
		default:
			items = append(items, name+"="+strings.Join(strings.Fields(w.readUserFile("project/"+name)), ","))
		}
		return nil
	}))
	if got := strings.Join(items, " "); got != want {
		w.Fatalf("the project has\n%s\nwant\n%s", got, want)
	}
}

// A liveRun is a shell in the sandbox, which takes one command after another.
type liveRun struct {
	w     *world
	cmd   *exec.Cmd
	input io.WriteCloser
	out   *terminal
	asked int
}

func (w *world) startLiveRun(flags string) *liveRun {
	w.Helper()
	r := &liveRun{w: w, cmd: w.inProject(flags, `while read -r line; do eval "$line"; done`), out: &terminal{}}
	r.cmd.Stdout = r.out
	r.cmd.Stderr = r.out
	r.input, _ = r.cmd.StdinPipe()
	keychaintest.Start(w, r.cmd)
	r.do("true")
	return r
}

// do runs one line, and returns what it printed.
func (r *liveRun) do(line string) string {
	r.w.Helper()
	r.asked++
	before := len(r.out.String())
	end := fmt.Sprintf("<done %d>\n", r.asked)
	fmt.Fprintf(r.input, "%s; echo '%s'\n", line, strings.TrimSpace(end))
	eventually(r.w, line, func() bool { return strings.HasSuffix(r.out.String(), end) })
	return strings.TrimSuffix(r.out.String()[before:], end)
}

// comesToPrint repeats line until it prints want.
func (r *liveRun) comesToPrint(line, want string) {
	r.w.Helper()
	eventually(r.w, line+" to print "+want, func() bool { return r.do(line) == want })
}

// end returns what Warden said at the end.
func (r *liveRun) end() string {
	r.w.Helper()
	before := len(r.out.String())
	must(r.w, r.input.Close())
	must(r.w, r.cmd.Wait())
	return r.out.String()[before:]
}

func (w *world) hostComesToPrint(script, pattern string) {
	w.Helper()
	eventually(w, script+" to print "+pattern, func() bool { return strings.Contains(w.hostShell(script), pattern) })
}

func TestWhatIsWritable(t *testing.T) {
	w := guardedWorld(t, "git init -q; mkdir .claude ../extra; echo {} >.claude/settings.json")
	out := w.sh("--write "+w.dir+"/extra", `
		for file in new /tmp/t ~/c ~/extra/e .git/description /usr/x .git/hooks/pre-commit .claude/settings.json \
			.mcp.json .git/commondir; do
			echo x >>$file || echo "not $file"
		done 2>/dev/null
		mv .git .git2 || mv .claude .claude2 || ln -s ~/.config .cursor; kill -KILL 0`)
	expect(t, out, "(?m)^not /usr/x$", "!(?s)not /.*not /", "!not [.n]", "Warden kept 4 changes")
	w.expectProject(".claude/ .claude/settings.json={} new=x")
	w.hostShell("test -e ../extra/e -a ! -e ../c -a ! -e .git/commondir -a ! -e .git/hooks/pre-commit")
	expect(t, w.sh("", "ls ~/c"), "status 0$")
	programs := filepath.Dir(w.command("warden").Path)
	for _, dir := range []string{w.dir, w.dir + "/.config", w.home + "/staged/..", programs} {
		expect(t, w.sh("--write "+dir, "echo ran"), "would be writable", "!ran\n")
	}
}

func TestEveryWayToChangeAGuardedFileWorksOnTheCopy(t *testing.T) {
	for name, c := range map[string]struct{ script, prints, kept string }{
		"append":       {"echo b >>$f; cat $f", "a\nb\n", "is changed"},
		"sed":          {"sed -i s/a/b/ $f; cat $f", "b\n", "is changed"},
		"rename onto":  {"echo b >t; mv t $f; cat $f", "b\n", "is changed"},
		"rename away":  {"mv $f t; cat t $f; rm t", "a\n", "is removed"},
		"backup":       {"mv $f $f~; echo b >$f; cat $f~ $f; rm $f~", "a\nb\n", "is changed"},
		"remove":       {"rm $f; cat $f; rm $f 2>/dev/null || echo gone", "gone\n", "is removed"},
		"exclusive":    {"rm $f; echo b | dd of=$f conv=excl status=none; cat $f", "b\n", "is changed"},
		"hard link":    {"echo b >t; rm $f; ln t $f; rm t; cat $f", "b\n", "is changed"},
		"open reader":  {"exec 3<$f; rm $f; echo b >$f; cat - $f <&3", "a\nb\n", "is changed"},
		"by a link":    {"ln -s $PWD/$f t; echo b >t; rm t; cat $f", "b\n", "is changed"},
		"from below":   {"mkdir d; cd d; sed -i s/a/b/ ../$f; cd ..; rmdir d; cat $f", "b\n", "is changed"},
		"mode":         {"chmod 000 $f; echo ok", "ok\n", "is changed"},
		"no clobber":   {"echo b >t; mv -n t $f 2>/dev/null; rm t; cat $f", "a\n", ""},
		"still exists": {"dd of=$f conv=excl </dev/null 2>/dev/null || cat $f", "a\n", ""},
		"undone":       {"rm $f; echo a >$f; cat $f", "a\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := guardedWorld(t, "echo a >.devcontainer.json")
			message := ""
			if c.kept != "" {
				message = "Warden kept 1 change.*\n  .devcontainer.json: " + c.kept + ".*\n.*warden review\n"
			}
			out := w.sh("", "f=.devcontainer.json; "+c.script)
			expect(t, out, "^(Sandbox.*\n)?"+c.prints+message+"\nexit status 0$")
			w.expectProject(".devcontainer.json=a")
		})
	}
}

func TestWhatTheCommandCreatesNeverReachesTheHost(t *testing.T) {
	w := guardedWorld(t, "")
	r := w.startLiveRun("")
	w.expectProject("")
	expect(t, r.do(`echo a >.mcp.json; mkdir -p .claude/hooks; echo b >.claude/hooks/h; `+
		`mkdir d; echo c >d/tasks.json; `+
		`mv d .vscode; ln -s opencode.json l; echo d >l; rm l; cat .mcp.json .claude/hooks/h .vscode/* opencode.json`),
		"^a\nb\nc\nd\n$")
	expect(t, r.do("ln -s /tmp .cursor; ln -s /tmp/x .warden.toml; mkfifo .warden.toml"), "^(.*not permitted\n){3}$")
	expect(t, r.do("mkdir -p a/b; git init -q a/b; git -C a/b config core.pager planted"), "^$")
	expect(t, w.hostShell("grep -rl '^[a-d]$\\|planted' . || true"), "^$")
	expect(t, r.end(), "^Warden kept 5 changes", "a/b/.git/config: sets core.pager")
	w.expectProject(".claude/ a/ a/b/")
	w.hostShell("git -C a/b status")
}

func TestAnEditorsSwapFileComesAndGoes(t *testing.T) {
	w := guardedWorld(t, "echo A=1 >.env")
	out := w.sh("", `for round in 1 2; do printf '\0' >.env.swp; touch other; rm other .env.swp; ls -A; done`)
	expect(t, out, "(?m)^.env\n.env\n\nexit status 0$")
	w.expectProject(".env=A=1")
}

func TestAPathThroughLinksIsStillJudged(t *testing.T) {
	w := guardedWorld(t, "")
	out := w.sh("", `exec 3<.; ln -s $PWD /tmp/a; ln -s /tmp/a /tmp/b; echo a >/tmp/b/opencode.json
		echo b >/proc/self/cwd/.mcp.json; echo c >/proc/$$/cwd/.warden.toml; echo d >/dev/fd/3/opencode.jsonc`)
	expect(t, out, "Warden kept 4 changes")
	w.expectProject("")
}

func TestFoldersOnTheWayStayButTakeFiles(t *testing.T) {
	w := guardedWorld(t, "mkdir -p .claude a; git init -q a/b; echo x >f")
	keychaintest.Need(t, "python3")
	out := w.sh("", `python3 -c 'import os; os.rename("f", "a/b/f")'; mv a c; rmdir .claude && echo removed`)
	expect(t, out, "!cross-device", "cannot move 'a'.*busy", "removed\n\nexit status 0$")
	w.expectProject("a/ a/b/ a/b/f=x")
}

func TestARepositoryThatTheCommandMadeCanMoveAndGo(t *testing.T) {
	w := guardedWorld(t, "")
	keychaintest.Need(t, "python3")
	out := w.sh("", `set -e; git init -q a; python3 -c 'import os; os.rename("a", "b")'
		git -C b config user.name c; git -C b config user.name; git init -q gone; rm -r gone`)
	expect(t, out, "(?m)^c\n", "!saved while", "exit status 0$")
	w.expectProject("b/")
}

func TestAGuardedLinkStaysAndUncoversNothing(t *testing.T) {
	w := guardedWorld(t, `mkdir shared ../.ssh; echo private >../.ssh/id; echo a >real; echo b >shared/tasks.json
		ln -s real .devcontainer.json; ln -s shared .vscode; ln -s ../.ssh/id .mcp.json`)
	out := w.sh("", `cat .mcp.json; echo c >.devcontainer.json; echo d >.vscode/tasks.json; cat real shared/*
		rm .vscode; ln -sfn /tmp .vscode; ln -sf x .devcontainer.json; sed -i s/c/e/ .devcontainer.json`)
	expect(t, out, "!private\n", "c\nd\n(.*not permitted\n){4}", "real: is changed", "shared/tasks.json: is changed")
	w.expectProject(".devcontainer.json>real .mcp.json>../.ssh/id .vscode>shared real=a shared/ shared/tasks.json=b")
}

func TestWhatCannotBeCopiedIsStillGuarded(t *testing.T) {
	w := guardedWorld(t, "mkfifo .mcp.json; mkdir -p .codex/many; touch .codex/many/{1..600}")
	out := w.sh("", "cat .mcp.json; echo x >.mcp.json; ls .codex/many | wc -l; touch .codex/new")
	expect(t, out, ".mcp.json is hidden", "600\n", "(?s)Read-only.*Read-only")
}

func TestWardensOwnProgramsAreGuarded(t *testing.T) {
	w := guardedWorld(t, "echo a >approve.sh")
	w.ok("config", "set", "approval.command", "--", "sh", w.dir+"/project/approve.sh")
	expect(t, w.sh("", "echo b >approve.sh"), `approve.sh: is changed \(Warden runs it\)`)
	w.expectProject("approve.sh=a")
}
