//go:build linux

package main

import (
	"fmt"
	"net/http"
	"testing"
)

func TestPublicPathsGoWithNoCredentialAndNoQuestion(t *testing.T) {
	w := newWorld(t)
	w.behindTLS(w)
	w.routes.Handle("/o/r/releases/latest/download/a",
		http.RedirectHandler("/o/r/releases/download/v1/a", http.StatusFound))
	w.routes.Handle("/o/r/releases/download/v1/a",
		http.RedirectHandler("https://other.example.com/signed", http.StatusFound))
	f := newForge(w, "github-git", "key", "-H", "X-Account: acme", "--denied-paths", "/o/closed/.*")

	out := w.sh("", `curl -sL -H "Authorization: token $GH_TOKEN" -b a=b \
			https://example.com/o/r/releases/latest/download/a
		for path in o/r/archive/main.zip o/r/settings o/closed/raw/main/a o/r/raw/a/%2e%2e/b; do
			curl -s https://example.com/$path; done
		curl -s -d a https://example.com/o/r/raw/main/a`)
	expect(t, out, "^ok /signedok /o/r/archive/main.zip",
		"(?s)path_not_allowed.*path_not_allowed.*invalid_path.*(path|method)_not_allowed")
	w.expectSent(4)
	for _, r := range w.requests() {
		if r.Host == "example.com" {
			expect(t, fmt.Sprint(r.Header), "!Authorization|Cookie|acme")
		}
	}
	expect(t, w.ok("audit"), "auto +200 +GET /o/r/archive/main.zip.* public, with no credential")

	const read = "curl -s https://example.com/o/r/archive/main.zip"
	expect(t, f.asks(read), "path_not_allowed.*--only-presets closes", "!preset allow")
	expect(t, w.fails("call", "git", "GET", "/o/r/archive/main.zip"), "path_not_allowed")
	w.ok("approval", "git", "deny")
	expect(t, w.sh("", read), "^warden: ")
	w.ok("approval", "git", "prompt")
	w.expectSent(4)

	// A preset that admits the path is there for private files.
	w.ok("preset", "add", "private", "--base-url", "https://example.com", "--auth-bearer", "key",
		"--allowed-paths", "/o/r/archive/.*")
	w.sh("", read)
	expect(t, w.last().Header.Get("Authorization"), "^Bearer canary")
}

func TestALockStopsPublicReads(t *testing.T) {
	w := newWorld(t)
	w.behindTLS(w)
	newForge(w, "gitlab-git", "key")
	ended := make(chan string)
	go func() {
		ended <- w.sh("", `read() { curl -s https://example.com/g/sub/p/-/raw/main/a; }
			read; until test -e go; do sleep 0.05; done; read`)
	}()
	eventually(t, "the first read", func() bool { return len(w.requests()) == 1 })
	w.ok("lock")
	w.writeUserFile("project/go", "")
	expect(t, <-ended, "warden: locked")
	w.expectSent(1)
}
