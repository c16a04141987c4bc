package approval

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEscape(t *testing.T) {
	cases := map[string]string{
		"café 日本 \"q\" a\\b":           "café 日本 \"q\" a\\b",
		"a\nHost: b\r\x1b[2J\u009b":    `a\nHost: b\r\x1b[2J\u009b`,
		"\u202e\u2066\u200b\u2028\xff": `\u202e\u2066\u200b\u2028\xff`,
		"\u3164\u00a0\u2800\U000e0041": `\u3164\u00a0\u2800\U000e0041`,
		"e\u0301\u0301\u0301\u0301":    "e\u0301\u0301\u0301" + `\u0301`,
	}
	for text, want := range cases {
		if got := Escape(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestPopupCannotBeFakedAndMarksCuts(t *testing.T) {
	q := Question{
		Client:  "x\nHost: good",
		Folder:  "/f",
		Preset:  "p",
		Target:  "https://h",
		Verb:    "POST",
		Object:  "/a    Host: b",
		Details: []Detail{{Label: "Query", Values: []string{"a=1", "b=2"}}},
	}
	const want = `Client: x\nHost: good
Folder: /f
Preset: p
Host: https://h
Call: POST /a····Host: b
Query: a=1, b=2`
	title, body := q.popupText()
	if body != want || strings.Contains(title, "in part") {
		t.Errorf("%s\n%s", title, body)
	}

	q.Body = strings.Repeat("x", 1<<20)
	title, body = q.popupText()
	if !strings.Contains(title, "in part") || !strings.HasSuffix(body, "[more left out]") || len(body) > 400 {
		t.Errorf("%s\n%s", title, body)
	}
}

func TestAPopupOffersAWindowOnlyWithAllThatItCovers(t *testing.T) {
	q := Question{Verb: "POST", Object: "/a", Window: 60, Scope: "POST to " + strings.Repeat("/long", 60)}
	_, body := q.popupText()
	buttons := q.popupButtons()
	if !strings.HasSuffix(body, q.Scope) || buttons[1].label != "Allow for 60 s (see Window)" {
		t.Error(body, buttons)
	}

	q.Scope += q.Scope
	_, body = q.popupText()
	buttons = q.popupButtons()
	if strings.Contains(body, "Window") || len(buttons) != 2 {
		t.Error(body, buttons)
	}
}

// A script stands in for osascript, so that this runs on any Unix.
func TestDialogPassesTextAsArguments(t *testing.T) {
	const script = `#!/bin/sh
printf '%s\0' "$@" >"$0.args"
echo 'Allow for 60 s (reads)'
`
	program := filepath.Join(t.TempDir(), "osascript")
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	q := Question{Verb: "GET", Object: `/" & (do shell script "x") & "`, Read: true, Window: 60, Scope: "reads"}
	answer, err := dialog{program}.ask(t.Context(), &q, func() {})
	if answer != ApproveWindow || err != nil {
		t.Error(answer, err)
	}

	recorded, err := os.ReadFile(program + ".args")
	if err != nil {
		t.Fatal(err)
	}
	title, body := q.popupText()
	want := []string{"-e", dialogScript, "--", title, body, "Deny", "Allow for 60 s (reads)", "Approve", ""}
	if args := strings.Split(string(recorded), "\x00"); !slices.Equal(args, want) {
		t.Errorf("%q", args)
	}
	if strings.Contains(dialogScript, "default") {
		t.Error("the dialog has a default button")
	}

	answer, err = dialog{program + "-missing"}.ask(t.Context(), &q, func() {})
	if answer != NoAnswer || err == nil {
		t.Error(answer, err)
	}
}

func TestWhatMustBeSeenWholeIsNotApprovedInPart(t *testing.T) {
	q := Question{Verb: "exec", Object: "uptime", NeedsWhole: true}
	if buttons := q.popupButtons(); buttons[0].answer != Approve {
		t.Errorf("a short call has the buttons %v", buttons)
	}
	q.Object = strings.Repeat("echo a; ", 1000) + "the end"
	if buttons := q.popupButtons(); len(buttons) != 1 || buttons[0].answer != Deny {
		t.Errorf("a long call has the buttons %v", buttons)
	}
	if text, _ := q.terminalText(); !strings.Contains(text, q.Object) {
		t.Errorf("the terminal shows only %d bytes", len(text))
	}
}
