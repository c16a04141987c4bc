//go:build linux

package main

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// A forge is a world whose preset "git" is for https://example.com, and whose user answers every question with yes.
type forge struct {
	*world
	// asked is how many questions the test has looked at.
	asked int
}

func newForge(w *world, template, secret string, flags ...string) *forge {
	w.ok(append([]string{
		"preset", "add", "git", "--template", template, "--base-url", "https://example.com", "--auth-basic", secret,
	}, flags...)...)
	return answerYes(w)
}

// answerYes sets git up, and has the user approve until the home has the file "no".
func answerYes(w *world) *forge {
	w.writeUserFile(".gitconfig", "[user]\nname = dev\nemail = dev@example.test\n[init]\ndefaultBranch = main\n")
	w.write("asked", "")
	w.approveBy("cat >>asked; ! test -e no")
	return &forge{world: w}
}

// withGitServer serves bare repositories of these names with git's own server, and returns their folder.
func (w *world) withGitServer(names ...string) string {
	keychaintest.Need(w, "git")
	git, err := exec.LookPath("git")
	must(w, err)
	root := w.TempDir()
	for _, name := range names {
		w.succeeds("git", "init", "-q", "--bare", "-b", "main", filepath.Join(root, name))
		w.succeeds("git", "-C", filepath.Join(root, name), "config", "receive.advertisePushOptions", "true")
	}
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=dev"},
	}
	w.behindTLS(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.TransferEncoding = nil // Go's CGI refuses chunks, and git's server reads to the end.
		backend.ServeHTTP(rw, r)
	}))
	return root
}

// asks runs script in one run, and expects one question for each of the patterns, in order.
func (f *forge) asks(script string, questions ...string) string {
	f.Helper()
	out := f.sh("--only-presets", "set -e; commit() { git add -A; git commit -q --allow-empty -m $RANDOM; }\n"+script)
	asked := strings.Split(f.read("asked"), "\n")
	asked = asked[f.asked : len(asked)-1]
	f.asked += len(asked)
	if len(asked) != len(questions) {
		f.Fatalf("got %d questions, want %d:\n%s\n%s", len(asked), len(questions), strings.Join(asked, "\n"), out)
	}
	for i, question := range asked {
		expect(f, question, questions[i], "!PACK")
	}
	return out
}

// pushesAskByRef needs an empty dev/app.
func (f *forge) pushesAskByRef() {
	f.Helper()
	out := f.asks(`git init -q; git remote add origin git@example.com:dev/app.git; commit; commit
		git push origin main
		git switch -qc feature/a; head -c 3000000 /dev/urandom >big; commit; git push origin HEAD
		commit; git push origin HEAD
		git push -f origin HEAD~:feature/a
		git push origin :feature/a
		git push origin HEAD
		git push origin :feature/a`,
		`"Push to dev/app: create refs/heads/main"`,
		`"refs":\["create refs/heads/feature/a at [0-9a-f]{40}"\].*"window_covers":"pushes \(forced too`,
		`delete refs/heads/feature/a.*"window_seconds":0`,
		`delete refs/heads/feature/a`)
	expect(f, out, "exit status 0$")

	out = f.asks(`git push origin HEAD
		git push -f origin main~:main; git push origin HEAD:refs/tags/v1 HEAD:refs/heads/b`,
		`create refs/heads/feature/a`, `may be forced.*update refs/heads/main`, `refs/tags/v1.*refs/heads/b`)
	expect(f, out, "forced update", "exit status 0$")
	expect(f, f.ok("audit"), "windowed +200 +POST /dev/app.git/git-receive-pack.* update refs/heads/feature/a",
		"approved +200 .* delete refs/heads/feature/a", "auto +200 +GET /dev/app.git/info/refs.* before a push")
	expect(f, f.readUserFile("project/.git/config"), "git@example.com:dev/app.git", "!https")

	f.write("no", "")
	out = f.asks("head -c 12000000 /dev/urandom >big; commit; git push origin HEAD", "update refs/heads/feature/a")
	expect(f, out, `\[remote rejected\] +HEAD -> feature/a \(warden: approval_denied: `, "exit status 1$")
	must(f, os.Remove(filepath.Join(f.home, "no")))
}

func TestAPushIsOneQuestionAboutItsRefs(t *testing.T) {
	w := newWorld(t)
	w.withGitServer("dev/app.git")
	newForge(w, "github-git", "key").pushesAskByRef()
}

func TestPushRefsAndOptions(t *testing.T) {
	w := newWorld(t)
	root := w.withGitServer("acme/team/app.git")
	f := newForge(w, "gitlab-git", "key", "--push-refs", "feature/.*,refs/tags/v.*")
	out := f.asks(`git init -q; git remote add origin ssh://git@example.com:2222/acme/team/app; commit
		git push origin HEAD:feature/a
		commit; git push -o merge_request.create -o ci.variable=A=private origin HEAD:feature/a
		commit; ! git push -o mr.target=main -o mr.auto_merge origin HEAD:feature/a
		head -c 3000000 /dev/urandom >big; commit; git push origin HEAD:feature/b HEAD:main`,
		"Push to acme/team/app: create refs/heads/feature/a",
		`"push_options":\["merge_request.create","ci.variable=A=private"\].*"window_seconds":0`)
	expect(t, out, `HEAD -> main \(warden: ref_not_allowed: preset git may not push to refs/heads/main`,
		`rejected\] +HEAD -> feature/b`, "ref_not_allowed: .* would merge it", "exit status 1$")
	expect(t, w.succeeds("git", "-C", root+"/acme/team/app.git", "branch"), `^ +feature/a\n$`)
	expect(t, w.ok("audit", "--json"), `ref_not_allowed`, `"create refs/heads/feature/b"`, "!private")
}

func TestTheLogNamesEveryDeletion(t *testing.T) {
	w := newWorld(t)
	w.withGitServer("dev/app.git")
	out := newForge(w, "gitea-git", "key").asks(`git init -q; commit; long=$(printf %090d 0)
		for i in $(seq 100 199); do echo create refs/tags/$long-$i HEAD; done | git update-ref --stdin
		git push -q --mirror https://example.com/dev/app
		git tag -d $(git tag) >/dev/null; commit; git push -q --mirror https://example.com/dev/app`,
		`0-199 at.*101 refs \(delete 0, update 0, create 101\)`, `101 refs \(delete 100, update 1, create 0\)`)
	expect(t, out, "exit status 0$")
	log := w.ok("audit", "--json")
	expect(t, log, `101 refs \(delete 0, update 0, create 101\)`, `\(37 more\)`)
	for i := 100; i < 200; i++ {
		expect(t, log, fmt.Sprintf(`"delete refs/tags/0{90}-%d"`, i))
	}
	w.ok("audit", "verify")
}

func TestAPushOutsideTheScopeOffersNoRuleThatWouldNotMendIt(t *testing.T) {
	w := newWorld(t)
	w.withGitServer("dev/app.git")
	f := newForge(w, "gitea-git", "key", "--scope", "acme")
	expect(t, f.asks("git init -q; commit; git push https://example.com/dev/app main"),
		"git needs a preset whose scope has this repository", "!preset allow")
}

func TestSSHRemotesWorkInSubmodulesAndWithoutTheSandbox(t *testing.T) {
	w := newWorld(t)
	w.withGitServer("dev/app.git", "dev/lib.git")
	f := newForge(w, "github-git", "key", "--approval", "auto", "--confirm-auto")
	w.env = append(w.env, "GIT_CONFIG_PARAMETERS='own.setting=kept'")
	expect(t, f.asks(`git init -q lib; cd lib; echo inner >file; commit; git push -q git@example.com:dev/lib main
		git init -q ../app; cd ../app; git submodule add -q git@example.com:dev/lib; commit
		git push -q ssh://git@example.com/dev/app.git main`, "dev/lib", "dev/app"), "exit status 0$")
	for i, flags := range []string{"--only-presets", "--only-presets --no-sandbox"} {
		out := w.sh(flags, fmt.Sprintf(`git clone -q --recurse-submodules git@example.com:dev/app copy%d &&
			cd copy%[1]d && cat lib/file && git config own.setting && cat .git/config`, i))
		expect(t, out, "inner\nkept\n", "url = git@example.com:dev/lib", "!https:", "exit status 0$")
	}
}

func TestAUsersOwnRewritesToSSHAndAnUnusualRemoteUseThePreset(t *testing.T) {
	w := newWorld(t)
	w.withGitServer("dev/app.git")
	f := newForge(w, "gitea-git", "key", "--approval", "auto", "--confirm-auto")
	own := w.readUserFile(".gitconfig") + `[url "git@example.com:"]
			insteadOf = https://example.com/
			insteadOf = forge:
		[url "ssh://gitea@example.com:8022"]
			pushInsteadOf = https://example.com
		[url "git@other.example.com:"]
			insteadOf = https://other.example.com/
		`
	w.writeUserFile(".gitconfig", own)
	w.sh("", "git init -q; git remote add origin ssh://forgejo@example.com:2200/dev/app.git")
	out := f.asks(`commit; git push -q origin main; git push -q https://example.com/dev/app main:b
		for url in https://example.com/dev/app forge:dev/app; do git clone -q $url $(mktemp -d); done
		git ls-remote --get-url https://other.example.com/a; git ls-remote --get-url me@example.com:dev/app`,
		"create refs/heads/main", "create refs/heads/b")
	expect(t, out, "git@other.example.com:a\nme@example.com:dev/app\n", "exit status 0$")
	if w.readUserFile(".gitconfig") != own {
		t.Error("the user's own file has changed")
	}
}

func TestShallowAndSHA256Pushes(t *testing.T) {
	w := newWorld(t)
	root := w.withGitServer()
	w.succeeds("git", "init", "-q", "--bare", "-b", "main", "--object-format=sha256", root+"/dev/app.git")
	f := newForge(w, "gitea-git", "key", "--approval", "auto", "--confirm-auto")
	out := f.asks(`git init -q --object-format=sha256 a; cd a; commit; commit
		git push -q https://example.com/dev/app main
		git clone -q --depth 1 https://example.com/dev/app ../b; cd ../b; commit; git push origin HEAD:b`,
		"main at [0-9a-f]{64}", "create refs/heads/b")
	expect(t, out, "exit status 0$")
}

func TestGitPrintsWhyAPushCannotBeChecked(t *testing.T) {
	w := newWorld(t)
	w.withGitServer("dev/app.git")
	out := newForge(w, "gitea-git", "key").asks(`git init -q; commit
		git push $(seq -f '-o %g' 101) https://example.com/dev/app main`)
	expect(t, out, "warden: invalid_request: the push cannot be checked: it has over 100 options", "exit status 1$")
}

func TestASignedPush(t *testing.T) {
	w := newWorld(t)
	keychaintest.Need(t, "ssh-keygen")
	root := w.withGitServer("dev/app.git")
	w.succeeds("git", "-C", root+"/dev/app.git", "config", "receive.certNonceSeed", "seed")
	out := newForge(w, "gitea-git", "key").asks(`git init -q; commit; ssh-keygen -qt ed25519 -N '' -f /tmp/signer
		git -c gpg.format=ssh -c user.signingKey=/tmp/signer push --signed -o a https://example.com/dev/app main`,
		"create refs/heads/main, with push options")
	expect(t, out, "exit status 0$")
}

// newGiteaForge has a real Gitea, with an empty and private dev/app.
func newGiteaForge(t *testing.T) (f *forge, giteaToken string) {
	t.Helper()
	keychaintest.Stress(t)
	w := newWorld(t)
	baseURL, giteaToken := startGitea(w)
	target, _ := url.Parse(baseURL)
	w.behindTLS(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	w.pipe(giteaToken, "secret", "add", "gitea_token")
	for _, body := range []string{`{"name":"app","private":true}`, `{"name":"open","auto_init":true}`} {
		w.succeeds("curl", "-fsS", "-H", "Authorization: token "+giteaToken, "--json", body,
			baseURL+"/api/v1/user/repos")
	}
	return newForge(w, "gitea-git", "gitea_token"), giteaToken
}

func TestPushesToGitea(t *testing.T) {
	f, _ := newGiteaForge(t)
	f.pushesAskByRef()
	out := f.sh("", `curl -fsSL https://example.com/dev/open/raw/branch/main/README.md
		curl -fsSL https://example.com/dev/open/archive/main.tar.gz | tar tz
		curl -sw '%{http_code}\n' -o /dev/null https://example.com/dev/app/archive/main.tar.gz`)
	expect(t, out, "^# open\n", "open/README.md\n404\n")
}

func TestLFSAtGitea(t *testing.T) {
	f, giteaToken := newGiteaForge(t)
	keychaintest.Need(t, "git-lfs")
	f.succeeds("git", "lfs", "install", "--skip-repo")
	out := f.asks(`git init -q a; cd a; git lfs install --local; git lfs track '*.bin'
		git remote add origin git@example.com:dev/app
		head -c 20000000 /dev/urandom >big.bin; echo '{"a":1}' >small.bin; commit; git push origin main
		echo more >more.bin; commit; git push origin main`,
		`Upload 2 LFS objects \(20000008 bytes\) to dev/app, for a push to refs/heads/main`)
	expect(t, out, "exit status 0$")
	out = f.asks(`GIT_TRACE=1 GIT_CURL_VERBOSE=1 git clone -q git@example.com:dev/app b 2>trace; diff -r -x .git a b
		cd a; echo last >last.bin; commit; git push -q origin main
		cd ../b; git pull -q; cat last.bin; git lfs fetch --all; git lfs fsck
		git lfs lock big.bin; git lfs locks; git lfs unlock big.bin`,
		`"read":true`, "Upload 1 LFS object ", "Lock an LFS file in dev/app", "Release LFS lock 1 in dev/app")
	expect(t, out, "last\n", "fsck OK", "Unlocked big.bin", "exit status 0$")
	expect(t, f.readUserFile("project/trace"), "Warden-Ticket", "!"+giteaToken, `!"Authorization":"B`)
}
