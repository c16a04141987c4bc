//go:build linux

package main

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// fillGitea makes the repository dev/app, with the branch "mine" and two pull requests by another user.
func fillGitea(w *world, baseURL string) {
	const password = "not-a-real-one" // It is dev's too.
	signedUp, err := http.PostForm(baseURL+"/user/sign_up", url.Values{
		"user_name": {"other"}, "email": {"other@example.test"}, "password": {password}, "retype": {password},
	})
	must(w, err)
	must(w, signedUp.Body.Close())
	post := func(user, path, body string) {
		request, err := http.NewRequest(http.MethodPost, baseURL+"/api/v1"+path, strings.NewReader(body))
		must(w, err)
		request.SetBasicAuth(user, password)
		request.Header.Set("Content-Type", "application/json")
		response, err := http.DefaultClient.Do(request)
		must(w, err)
		defer response.Body.Close()
		if reply, _ := io.ReadAll(response.Body); response.StatusCode >= 300 {
			w.Fatalf("POST %s: %s: %s", path, response.Status, reply)
		}
	}
	post("dev", "/orgs", `{"username":"acme"}`)
	post("dev", "/user/repos", `{"name":"app","auto_init":true,"default_branch":"main"}`)
	for _, branch := range []string{"one", "two", "mine"} {
		post("dev", "/repos/dev/app/contents/"+branch, `{"content":"eA==","new_branch":"`+branch+`"}`)
	}
	post("other", "/repos/dev/app/forks", `{}`)
	for _, branch := range []string{"one", "two"} {
		post("other", "/repos/dev/app/pulls", `{"title":"A change","base":"main","head":"other:`+branch+`"}`)
	}
}

// tea has no login here but what the template's variables give it.
func TestTeaWorksWithTheGiteaTemplates(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	keychaintest.Need(t, "tea")
	baseURL, giteaToken := startGitea(w)
	fillGitea(w, baseURL)
	w.pipe(giteaToken, "secret", "add", "gitea_token")
	for _, template := range []string{"gitea-read", "gitea-write", "gitea-git"} {
		w.ok("preset", "add", template, "--base-url", baseURL)
	}
	w.approveBy("true")
	w.succeeds("git", "clone", baseURL+"/dev/app.git", "project")

	w.runForgeCommands("tea", "write", "--preset gitea-write --preset gitea-git")
	w.runForgeCommands("tea", "read", "--preset gitea-read --preset gitea-git")
	out := w.sh("--only-presets --preset gitea-read",
		"tea issues --comments 3; tea releases assets list v1.0; tea pulls 2; env")
	expect(t, out, "Crash at start", "Seen here too", "HEAD", "APPROVED by @dev", "!"+giteaToken)
	w.runForgeCommands("tea", "refused", "--preset gitea-write")

	// With no sandbox, tea passes a proxy by for the loopback, so Gitea needs a name.
	target, err := url.Parse(baseURL)
	must(t, err)
	w.behindTLS(httputil.NewSingleHostReverseProxy(target))
	w.pipe(giteaToken, "secret", "add", "named")
	w.ok("preset", "add", "named", "--template", "gitea-read", "--base-url", "https://example.com",
		"--auth-bearer", "named")
	out = w.sh("--no-sandbox --only-presets --preset named", `set -e
		tea logins add --name work --url https://example.com --token warden-placeholder
		tea issues --login work --repo dev/app`)
	expect(t, out, "Crash at start", "exit status 0")
}
