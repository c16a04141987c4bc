package approval

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"café 日本 \"q\" a\\b":           "café 日本 \"q\" a\\b",
		"a\nHost: b\r\x1b[2J\u009b":    `a\nHost: b\r\x1b[2J\u009b`,
		"\u202e\u2066\u200b\u2028\xff": `\u202e\u2066\u200b\u2028\xff`,
		"\u3164\u00a0\u2800\U000e0041": `\u3164\u00a0\u2800\U000e0041`,
		"e\u0301\u0301\u0301\u0301":    "e\u0301\u0301\u0301" + `\u0301`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestPopupCannotBeFakedAndMarksCuts(t *testing.T) {
	r := Question{Client: "x\nHost: good", Folder: "/f", Preset: "p", Target: "https://h", Verb: "POST", Object: "/a    Host: b", Details: []Detail{{Label: "Query", Values: []string{"a=1", "b=2"}}}}
	title, body := r.popupText()
	want := "Client: x\\nHost: good\nFolder: /f\nPreset: p\nHost: https://h\nCall: POST /a····Host: b\nQuery: a=1, b=2"
	if body != want || strings.Contains(title, "in part") {
		t.Errorf("%s\n%s", title, body)
	}
	r.Body = strings.Repeat("x", 1<<20)
	if title, body = r.popupText(); !strings.Contains(title, "in part") || !strings.HasSuffix(body, "[more left out]") || len(body) > 400 {
		t.Errorf("%s\n%s", title, body)
	}
}

func TestAPopupOffersAWindowOnlyWithAllThatItCovers(t *testing.T) {
	r := Question{Verb: "POST", Object: "/a", Window: 60, Scope: "POST to " + strings.Repeat("/long", 60)}
	_, body := r.popupText()
	if !strings.HasSuffix(body, r.Scope) || r.choices()[1].label != "Allow for 60 s (see Window)" {
		t.Error(body, r.choices())
	}
	r.Scope += r.Scope
	if _, body = r.popupText(); strings.Contains(body, "Window") || len(r.choices()) != 2 {
		t.Error(body, r.choices())
	}
}

func TestABodyEncodedInPiecesIsTheSameJSON(t *testing.T) {
	for shift := range 5 {
		r := Question{Object: `/,"body":"`, Body: strings.Repeat("x", shift) + strings.Repeat("😀", 5000)}
		r.Body += strings.Repeat("\x80", 20_000) + strings.Repeat("\"\n\x00é\xf0\x9f", 5000)
		var whole, pieces strings.Builder
		err := errors.Join(send(&whole, r), writeRequest(&pieces, r, []byte(r.Body)))
		if err != nil || whole.String() != pieces.String() {
			t.Errorf("shifted by %d, they differ: %v", shift, err)
		}
	}
}

// macOS cannot run here, so a script stands in for osascript.
func TestDialogPassesTextAsArguments(t *testing.T) {
	program := filepath.Join(t.TempDir(), "osascript")
	const script = "#!/bin/sh\nprintf '%s\\0' \"$@\" >\"$0.args\"\necho 'Allow for 60 s (reads)'\n"
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	r := Question{Verb: "GET", Object: `/" & (do shell script "x") & "`, Read: true, Window: 60, Scope: "reads"}
	if answer, err := (dialog{program}).ask(t.Context(), &r, func() {}); answer != ApproveWindow || err != nil {
		t.Error(answer, err)
	}
	recorded, _ := os.ReadFile(program + ".args")
	title, body := r.popupText()
	want := []string{"-e", dialogScript, "--", title, body, "Deny", "Allow for 60 s (reads)", "Approve", ""}
	if args := strings.Split(string(recorded), "\x00"); !slices.Equal(args, want) || strings.Contains(dialogScript, "default") {
		t.Errorf("%q", args)
	}
	if answer, err := (dialog{program + "-missing"}).ask(t.Context(), &r, func() {}); answer != NoAnswer || err == nil {
		t.Error(answer, err)
	}
}
