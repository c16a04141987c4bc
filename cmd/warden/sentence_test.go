//go:build linux

package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/keychain/keychaintest"
)

const (
	editedFile = "/repos/acme/shop/contents/a.txt"
	// editOfHello replaces a file that holds "hello\n", which git knows by this hash.
	editOfHello = `{"content":"aGFsbG8K","sha":"ce013625030ba8dba906f756967f9e9ca394464a"}`
)

// withFileRule confirms a preset called api, which reads and writes files as GitHub's does.
func (w *world) withFileRule() {
	w.presetWith(`approval = 'auto-reads'
allowed_paths = ['/.*']
[[rule]]
methods = ['PUT']
path = '/repos/(?P<repo>[^/]+/[^/]+)/contents/(?P<file>.+)'
sentence = 'Write {file} in {repo}'
`)
	w.routes.HandleFunc("GET "+editedFile, func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(rw, `{"encoding":"base64","content":%q}`, base64.StdEncoding.EncodeToString([]byte("hello\n")))
	})
}

func TestTheInboxAndThePageShowAnEditInPlainWords(t *testing.T) {
	w := newWorld(t)
	w.withFileRule()
	page := w.answerer()
	inbox := w.onScreen("approve")
	inbox.shows("Nothing is waiting")
	s := w.serve()
	expect(t, s.call("api GET "+editedFile), isSent)
	reply := s.start("api PUT "+editedFile, `"body":`+editOfHello)

	inbox.shows(`(?s)│ Write a.txt in acme/shop +│\n│ Client.*calls to "Write <any file> in`)
	inbox.tmux("send-keys", "End")
	inbox.shows(`(?s)│ -hello.*│ \+hallo.*decoded from base64.*1 │ hallo`)
	inbox.tmux("send-keys", "x")
	inbox.shows(`(?s)The exact \d+ bytes.*\{"content":"aGFsbG8K"`)
	expect(t, page.card(), "<h3>Write a.txt in acme/shop</h3>", "1 │ hallo", `(?s)<details>.*aGFsbG8K.*</details>`,
		"Write &lt;any file&gt; in &lt;any repo&gt;")

	time.Sleep(pastGuard)
	inbox.tmux("send-keys", "w")
	expect(t, s.text(reply), isSent)
	if w.last().body != editOfHello {
		t.Errorf("the upstream got %s", w.last().body)
	}
	inbox.shows(`Window +api: calls to "Write <any file>`)
	expect(t, s.call("api PUT /repos/other/repo/contents/b"), isSent)
}

func TestTheTerminalShowsTheExactBytesAndAsksAgain(t *testing.T) {
	w := newWorld(t)
	w.withFileRule()
	expect(t, w.ok("preset", "test", "api", "PUT", editedFile), "asked as: Write a.txt in acme/shop\n")
	asking := w.onTerminal("call", "api", "PUT", editedFile, "-d", editOfHello).reply("[y/N]", "")
	expect(t, asking.String(), "^Write a.txt in acme/shop\r\n", "1 │ hallo", "!aGFsbG8K")
	asking.reply("[y/N]", "x\r")
	eventually(t, "a second prompt", func() bool { return strings.Count(asking.String(), "[y/N]") == 2 })
	w.expectSent(0)
	expect(t, asking.reply("aGFsbG8K", "y\r").ends(0), "HTTP 200")
}

func TestANotificationAndAProgramGetTheSentence(t *testing.T) {
	w := newWorld(t)
	w.withFileRule()
	d := w.withDesktop()
	w.approveBy("cat >asked; exit 2")
	s := w.serve()
	reply := s.start("api PUT "+editedFile, `"body":`+editOfHello)
	d.press("Deny")
	expect(t, s.text(reply), "approval_denied")
	expect(t, d.traffic.String(), `"Write a.txt in acme/shop\nClient: `, `Body \(decoded\): .*1 │ hallo`,
		`Window: 600 s for this client's later calls to .*Write &lt;any file&gt;`)
	asked := w.read("asked")
	expect(t, asked, `"body":"\{\\"content\\":\\"aGFsbG8K`, `"window_covers":"PUT to paths that match `,
		`"sentence":"Write a.txt in acme/shop","body_readable":".*1 │ hallo","window_sentence":"calls to `)

	keychaintest.Need(t, "curl", "jq")
	w.routes.HandleFunc("POST /{$}", func(http.ResponseWriter, *http.Request) {})
	w.routes.HandleFunc("/topic-answers/raw", http.NotFound)
	script, err := filepath.Abs("../../examples/approval-command/ntfy.sh")
	must(t, err)
	ntfy := w.command(script, w.api.URL+"/topic")
	ntfy.Stdin = strings.NewReader(asked)
	_ = ntfy.Run() // The stand-in serves no answer.
	expect(t, w.requests()[0].body, `"message":"\\"Write a.txt in acme/shop\\"\\n`,
		"any file", "1 │ hallo", "!aGFsbG8K")
}

func TestReadsCanBeMadeFreeWhileWritesAsk(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	s := w.serve()
	expect(t, w.exit(2, "", "approval", "api", "auto", "--reads"), "every allowed read.*--confirm-auto")
	expect(t, w.exit(2, "", "approval", "api", "auto-reads"), "--confirm-auto")
	expect(t, w.exit(2, "", "approval", "api", "deny", "--reads"), "auto or prompt")
	for _, undo := range [][]string{{"prompt", "--reads"}, {"prompt"}} {
		w.ok("approval", "api", "auto", "--reads", "--confirm-auto")
		expect(t, s.call("api GET /a"), isSent)
		expect(t, s.call("api POST /a"), isAsked)
		expect(t, w.ok("preset", "list"), "api +ok +auto-reads")
		expect(t, s.tool("list_presets", "{}"), `"approval":"auto-reads"`)
		expect(t, w.ok("preset", "test", "api", "GET", "/a"), "nobody is asked")
		expect(t, w.ok("preset", "test", "api", "POST", "/a"), "a person is asked")
		w.ok(append([]string{"approval", "api"}, undo...)...)
		expect(t, s.call("api GET /a"), isAsked)
	}
	w.expectSent(2)
}

func TestAddingAPresetOffersFreeReads(t *testing.T) {
	w := newWorld(t)
	add := func(name string, flags ...string) []string {
		return append([]string{"preset", "add", name, "--base-url", w.api.URL, "--auth-bearer", "key"}, flags...)
	}
	w.onTerminal(add("yes", "--allowed-paths", "/a")...).reply("nobody asked?", "y\r").ends(0)
	w.onTerminal(add("no", "--allowed-paths", "/a")...).reply("nobody asked?", "\r").ends(0)
	w.onTerminal(add("chosen", "--allowed-paths", "/a", "--approval", "prompt")...).ends(0)
	w.onTerminal(add("open")...).ends(0)
	byFlags := add("flags", "--allowed-paths", "/a", "--approval", "auto", "--reads")
	expect(t, w.exit(2, "", byFlags...), "--confirm-auto")
	w.ok(append(byFlags, "--confirm-auto")...)
	expect(t, w.ok("preset", "list"),
		"yes +ok +auto-reads", "no +ok +prompt", "chosen +ok +prompt", "open +ok +prompt", "flags +ok +auto-reads")
}

func TestTriagingThreeIssuesAsksOnceForEachAction(t *testing.T) {
	for approval, want := range map[string]int{"prompt": 3, "auto-reads": 2} {
		t.Run(approval, func(t *testing.T) {
			w := newWorld(t)
			w.ok("preset", "add", "github-write", "--base-url", w.api.URL, "--auth-bearer", "key",
				"--approval", approval, "--confirm-auto")
			w.approveBy("cat >>asked")
			s := w.serve()
			for number := 41; number <= 43; number++ {
				issue := fmt.Sprint("/repos/acme/shop/issues/", number)
				expect(t, s.call("github-write GET "+issue), isSent)
				expect(t, s.call("github-write POST "+issue+"/labels", `"body":{"labels":["bug"]}`), isSent)
				expect(t, s.call("github-write POST "+issue+"/comments", `"body":{"body":"Confirmed."}`), isSent)
			}
			asked := w.read("asked")
			expect(t, asked, `"sentence":"Comment on issue 41 in acme/shop"`)
			if got := strings.Count(asked, "\n"); got != want {
				t.Errorf("%d questions were asked, want %d:\n%s", got, want, asked)
			}
		})
	}
}
