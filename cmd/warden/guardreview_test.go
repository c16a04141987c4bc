//go:build linux

package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestAKeptChangeWaitsInTheNextRun(t *testing.T) {
	w := guardedWorld(t, "echo a >.devcontainer.json")
	w.sh("", "echo b >.devcontainer.json; mkdir .zed; echo c >.zed/tasks.json")
	expect(t, w.sh("", "cat .devcontainer.json .zed/*; warden review --accept"),
		"b\nc\n", "outside", "still keeps 2 changes from another run.\n.*warden review\n")
	w.expectProject(".devcontainer.json=a")
	expect(t, w.sh("", "echo a >.devcontainer.json; rm -r .zed"), "!review")
	expect(t, w.hostShell("warden review"), "No change waits")
	w.expectProject(".devcontainer.json=a")
}

func TestReviewShowsTextAndAnswersOnlyWhatIsNamed(t *testing.T) {
	w := guardedWorld(t, "echo a >.devcontainer.json")
	w.sh("", `printf 'b\033[2J\rc\n' >.devcontainer.json
		mkdir .zed; echo c >.zed/$'x\n\033y'; echo d >.zed/run; chmod 700 .zed/run`)
	expect(t, w.hostShell("warden review"), "![\x1b\r]", `\n-a\n\+b.+2J.+c\n`,
		`.zed/x.+y: is new`, "mode 700", "add --accept")
	expect(t, w.hostShell("! warden review --accept other"), "no change waits at other")
	expect(t, w.hostShell("! warden review --accept --discard"), "not both")
	w.expectProject(".devcontainer.json=a")
	w.hostShell("warden review --accept .zed/run; test -x .zed/run; cd .zed; warden review")
	expect(t, w.hostShell("warden review --discard; warden review"), "(?s)Discarded.*Discarded.*No change waits")
	w.expectProject(".devcontainer.json=a .zed/ .zed/run=d")
	expect(t, w.sh("", "cat .devcontainer.json"), "(?m)^a\n\nexit")
}

func TestReviewKeepsWhatTheUserHasChangedSince(t *testing.T) {
	w := guardedWorld(t, "mkdir .zed; seq 3 | tee .devcontainer.json >.zed/x")
	w.sh("", "sed -i s/1/inside/ .devcontainer.json .zed/x; echo inside >opencode.json")
	w.hostShell("sed -i s/3/mine/ .devcontainer.json; sed -i s/1/mine/ .zed/x; echo mine >opencode.json")
	const want = ".devcontainer.json=inside,2,mine .zed/ .zed/x=mine,2,3 opencode.json=mine"
	expect(t, w.hostShell("! warden review --accept"), ".zed/x stays as it is: you have changed the same part")
	w.expectProject(want)
	// A further run must not make the conflict look solved.
	w.sh("", "true")
	w.hostShell("! warden review --accept")
	w.expectProject(want)
}

func TestReviewAnswersALiveRun(t *testing.T) {
	w := guardedWorld(t, "mkdir .zed; echo a | tee .devcontainer.json >.zed/x")
	r := w.startLiveRun("")
	r.do("echo b | tee .devcontainer.json >.zed/x")
	w.hostComesToPrint("warden review | grep -c '^+b' || true", "2")
	w.hostShell("warden review --accept .zed/x; warden review --discard")
	r.comesToPrint("cat .devcontainer.json .zed/x", "a\nb\n")
	expect(t, r.end(), "^$")
	w.expectProject(".devcontainer.json=a .zed/ .zed/x=b")
}

func TestAnAnswerOnTheTerminalCoversWhatWasShown(t *testing.T) {
	w := guardedWorld(t, "")
	w.sh("", "echo a | tee .mcp.json .devcontainer.json opencode.json >opencode.jsonc")
	review := w.command("bash", "-c", "cd project; warden review")
	keys, err := pty.Start(review)
	must(t, err)
	t.Cleanup(func() { _ = keys.Close() })
	screen := &terminal{}
	go func() { _, _ = io.Copy(screen, keys) }()
	answer := func(question int, text string) {
		eventually(t, "a question", func() bool { return strings.Count(screen.String(), "[y/N]") == question })
		fmt.Fprintln(keys, text)
	}
	answer(1, "n")
	answer(2, "y")
	answer(3, "y")
	eventually(t, "a question", func() bool { return strings.Count(screen.String(), "[y/N]") == 4 })
	w.sh("", "echo unseen >opencode.json")
	answer(4, "y")
	answer(5, "")
	answer(6, "")
	expect(t, fmt.Sprint(review.Wait()), "exit status 1")
	w.expectProject(".mcp.json=a")
	expect(t, w.hostShell("warden review"), "!devcontainer", `\+unseen`, "opencode.jsonc")
}

func TestReviewShowsNoMaskedSecretAndLosesNone(t *testing.T) {
	w := guardedWorld(t, `printf '{"env": {"API_KEY": "s3cretValue123"},\n"command": "a"}\n' >.mcp.json`)
	w.sh("", `sed -i 's/"a"/"b"/' .mcp.json`)
	expect(t, w.hostShell("warden review --accept"), "API_KEY", "!s3cret", `\+"command": "b"`)
	expect(t, w.hostShell("cat .mcp.json"), `(?s)s3cretValue123.*"b"`)
}
