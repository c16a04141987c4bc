//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// leak stands in a mock's reply wherever the service would put a credential.
const leak = "0ddba11c0ffee0ddba11c0ffee0ddba11c0ffee0ddba11c0ffee0ddba11c0ffe"

// sdkWorld has the secret that a template names, and a person who approves every question.
func sdkWorld(t *testing.T, secret string) *world {
	t.Helper()
	keychaintest.Stress(t)
	w := newWorld(t)
	w.pipe(token, "secret", "add", secret)
	w.approveBy("cat >>asked")
	return w
}

// mockService answers every request to hosts that has the token with reply, as one event if a stream was asked for.
func (w *world) mockService(reply string, hosts ...string) {
	w.mockHosts(w, hosts...)
	for _, host := range hosts {
		w.routes.HandleFunc(host+"/", func(rw http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			rw.Header().Set("Content-Type", "application/json")
			switch {
			case r.Header.Get("Authorization") != "Bearer "+token && r.Header.Get("X-Api-Key") != token:
				rw.WriteHeader(http.StatusUnauthorized)
			case strings.Contains(r.URL.RawQuery+string(body), "warden-placeholder"):
				fmt.Fprint(rw, `{"ok":false,"error":"invalid_auth"}`)
			case strings.Contains(string(body), `"stream":true`):
				rw.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprint(rw, "event: message_start\ndata: {\"type\":\"message_start\",\"text\":\"streamed\"}\n\n")
			default:
				fmt.Fprintln(rw, reply)
			}
		})
	}
}

var callLine = regexp.MustCompile(`(?m)^(ok|FAILED) .*`)

// runCalls runs a program of testdata/sdks, which prints a line for each call. It expects passing calls to succeed,
// one failure for each pattern of refused, and no credential in the output.
func (w *world) runCalls(flags, command string, passing int, refused ...string) string {
	w.Helper()
	dir := w.pinnedSDKs()
	program, rest, _ := strings.Cut(command, " ")
	out := w.sh(flags+" --only-presets --read "+dir, program+" "+dir+"/"+rest)
	var failures []string
	for _, line := range callLine.FindAllString(out, -1) {
		if strings.HasPrefix(line, "FAILED") {
			failures = append(failures, line)
		}
	}
	if len(failures) != len(refused) {
		w.Fatalf("%s:\n%s", command, strings.Join(failures, "\n"))
	}
	for i, pattern := range refused {
		expect(w, failures[i], pattern)
	}
	expect(w, out, "exit status 0$", "!"+leak, "!"+regexp.QuoteMeta(token))
	if got := len(callLine.FindAllString(out, -1)) - len(failures); got != passing {
		w.Fatalf("%s: %d calls passed, want %d", command, got, passing)
	}
	return out
}

func TestSlacksSDKWorksWithItsTemplates(t *testing.T) {
	w := sdkWorld(t, "slack_token")
	w.mockService(`{"ok":true,"file_id":"F1","upload_url":"https://files.slack.com/upload/v1/CwAB","file":{`+
		`"url_private":"https://files.slack.com/files-pri/T1-F1/a.log",`+
		`"permalink_public":"https://slack-files.com/T1-F1-`+leak+`"}}`, "slack.com", "files.slack.com")
	for _, name := range []string{"slack-read", "slack-write", "slack-files"} {
		w.ok("preset", "add", name)
	}
	w.runCalls("--preset slack-read --preset slack-files", "node slack.js", 30)
	w.runCalls("--preset slack-write --preset slack-files", "node slack.js write", 43)
	expect(t, w.read("asked"), `"sentence":"Post a message"`, "!warden-placeholder")
	expect(t, w.last().body, "As parts", "!token")

	sent := len(w.requests())
	const withOwnToken = `curl -s https://slack.com/api/auth.test -d token=own
		curl -s https://slack.com/api/auth.test -F token=own`
	expect(t, w.sh("--only-presets", withOwnToken), `(?s)(denies the parameter "token".*){2}`)
	w.expectSent(sent)

	// The SDK does not read the reply to a file's bytes, and must still learn that they were refused.
	w.approveBy("! grep -q /upload/v1/")
	dir := w.pinnedSDKs()
	expect(t, w.sh("--only-presets --read "+dir, "node "+dir+"/refused.js upload"), "warden: approval_denied")
	w.expectSent(sent + 1)
}

func TestStripesSDKWorksWithItsTemplate(t *testing.T) {
	w := sdkWorld(t, "stripe_key")
	const object = `{"id":"in_1","client_secret":"@","confirmation_secret":{"client_secret":"@"},
		"hosted_invoice_url":"@","invoice_pdf":"@","receipt_url":"@","next_action":{"redirect_to_url":{"url":"@"}},
		"source":{"redirect":{"url":"https://hooks.stripe.com/redirect/src_1?client_secret=@"}}}`
	w.mockService(`{"object":"list","has_more":false,"data":[`+strings.ReplaceAll(object, "@", leak)+`]}`,
		"api.stripe.com")
	w.ok("preset", "add", "stripe-read")
	for path, name := range map[string]string{"checkout/sessions/cs_1": "url", "credit_notes": "pdf", "events": "url"} {
		reply := fmt.Sprintf(`{"object":"list","url":"/v1/%s","data":[{%q:%q}]}`, path, name, leak)
		w.routes.Handle("api.stripe.com/v1/"+path, typed("application/json", reply))
	}
	out := w.runCalls("", "node stripe.js", 44)
	expect(t, out, `"id":"in_1".*"invoice_pdf":"\[redacted\]`, `"url":"/v1/events"`)
}

func TestNotionsSDKWorksWithItsTemplate(t *testing.T) {
	w := sdkWorld(t, "notion_token")
	const link = "https://files.example.com/a.png?X-Amz-Expires=3600&X-Amz-Signature=" + leak + "&x-id=GetObject"
	w.mockService(`{"results":[{"file":{"url":"`+link+`"}}],"markdown":"![](`+link+`)\nThe rest"}`, "api.notion.com")
	w.ok("preset", "add", "notion-read")
	expect(t, w.runCalls("", "node notion.js", 20), "The rest")
}

func TestOpenAIsSDKWorksWithItsTemplate(t *testing.T) {
	w := sdkWorld(t, "openai_key")
	w.mockService(`{"data":[]}`, "api.openai.com")
	w.ok("preset", "add", "openai")
	expect(t, w.runCalls("", "node openai.js", 32), "(?s)streamed.*streamed")
	expect(t, w.read("asked"), "Run a model, which costs money", "Delete file file-1")
}

func TestAnthropicsSDKWorksWithItsTemplate(t *testing.T) {
	w := sdkWorld(t, "anthropic_key")
	w.mockService(`{"data":[],"results_url":"https://api.anthropic.com/v1/messages/batches/b/results"}`,
		"api.anthropic.com")
	w.ok("preset", "add", "anthropic")
	expect(t, w.runCalls("", "node anthropic.js", 18), "streamed")
	expect(t, w.read("asked"), "Cancel batch msgbatch_1")
}
