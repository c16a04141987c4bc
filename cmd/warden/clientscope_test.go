//go:build linux

package main

import (
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestGitAndTeaStayWithinAScope(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorld(t)
	keychaintest.Need(t, "tea")
	baseURL, giteaToken := startGitea(w)
	fillGitea(w, baseURL)
	w.pipe(giteaToken, "secret", "add", "gitea_token")
	scope := baseURL + "/Dev/App.git"
	w.ok("preset", "add", "gitea-git", "--base-url", baseURL, "--scope", scope)
	expect(t, w.ok("preset", "add", "gitea-write", "--base-url", baseURL, "--scope", scope),
		"narrowed to dev/app", "left out", "search")
	w.approveBy("true")
	w.withGit("git clone -q " + baseURL + "/dev/app.git project")

	expect(t, w.gitInside(`git clone -q `+baseURL+`/DEV/app /tmp/again; put file new; git push -q origin HEAD:topic
		tea issues create --title Scoped; tea issues; tea pulls
		tea pulls create --head topic --base main --title Mine`),
		"Scoped", "A change", "Mine", quietEnd)
	for _, command := range []string{
		"git ls-remote " + baseURL + "/other/app.git", "git push " + baseURL + "/other/app.git HEAD:topic",
		"tea issues --repo other/app", "tea repos search app",
	} {
		expect(t, w.sh("", command), "has the scope dev/app", "!exit status 0")
	}
	// A public file needs no credential, so the scope has nothing to keep from it.
	expect(t, w.sh("", "curl -sf "+baseURL+"/other/app/raw/branch/one/one"), "^x")
}
