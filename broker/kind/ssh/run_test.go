package ssh_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/keychain/keychaintest"
)

const countsItsRuns = `[[command]]
name = 'hang'
template = 'echo run >> runs; echo $$ > pid; exec sleep 60'
read = true
[[command]]
name = 'cut'
template = 'echo run >> runs; echo begun; kill -9 $PPID'
read = true
`

func (w *world) serverFile(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.server.Home, name)) // A missing file reads as empty.
	return string(text)
}

func (w *world) awaitStartOfCommand() {
	keychaintest.Eventually(w, "the command's start", func() bool { return w.serverFile("pid") != "" })
}

func TestACancelledCallKillsItsCommand(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.preset(countsItsRuns)
	b := kindtest.NewBroker(t, w.home.Dir, kinds)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan broker.Result)
	arguments := []byte(`{"preset":"box","command":"hang"}`)
	go func() { done <- b.CallTool(ctx, broker.Client{ID: "c"}, kinds.Tool("ssh_run"), arguments) }()
	w.awaitStartOfCommand()
	cancel()
	result := <-done
	result.Share.Release()
	w.awaitEndOfCommand()
}

func TestAReadDoesNotStartAgainWhenItsPresetChanges(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.preset(countsItsRuns)
	got := make(chan string)
	go func() { got <- w.call("ssh_run", `{"command":"hang"}`) }()
	w.awaitStartOfCommand()
	w.home.Set("box", "description", "another")
	expect(t, <-got, "preset_changed: ")
	expect(t, w.serverFile("runs"), "^run\n$")
}

func TestACommandWhoseConnectionEndsIsNotRepeated(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.preset(countsItsRuns)
	// The server may be gone before it has acknowledged the command.
	expect(t, w.call("ssh_run", `{"command":"cut"}`), "no exit status|did not say that the command has started")
	expect(t, w.serverFile("runs"), "^run\n$")
}

func TestOutputThatIsNotTextIsEscaped(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.preset(`[[command]]
name = 'bytes'
template = '''printf 'a\377é'; printf '\376' >&2'''`)
	expect(t, w.call("ssh_run", `{"command":"bytes"}`), "not UTF-8", `\[stdout\]\na\\xffé`, `\[stderr\]\n\\xfe`)
}

func TestTypedParametersAreEachOneWord(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	w.preset(`[[command]]
name = 'show'
template = "printf '<%s>' {unit} {lines} {text}"
params.unit = {values = ['web', 'db']}
params.lines = {type = 'int', min = 1, max = 100}
params.text = {type = 'text'}`)
	for params, want := range map[string]string{
		`"unit":"web","lines":"010","text":"a b; $(id) 'c'"`: `<web><10><a b; \$\(id\) 'c'>$`,
		`"unit":"db","lines":100,"text":7`:                   `<db><100><7>$`,
		`"unit":"mail","lines":1,"text":"a"`:                 "unit .* must be one of db, web",
		`"unit":"web","lines":101,"text":"a"`:                "from 1 to 100",
		`"unit":"web","lines":1.5,"text":"a"`:                "whole number",
		`"unit":"web","lines":1,"text":"--help"`:             "taken for an option",
		`"unit":"web","lines":1,"text":"a\nb"`:               "control character",
		`"unit":"web","lines":1,"text":["a"]`:                "a string or a number",
		`"unit":"web","lines":1`:                             "text .* is missing",
		`"unit":"web","lines":1,"text":"a","more":"b"`:       `no parameter "more"`,
	} {
		expect(t, w.call("ssh_run", `{"command":"show","params":{`+params+`}}`), want)
	}
}
