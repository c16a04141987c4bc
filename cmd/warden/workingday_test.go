//go:build linux

package main

import (
	"archive/zip"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// A workplace is an ordinary user's machine, with the services that a day's work needs. All are on the loopback:
// Gitea is example.com, an API is api.example.com, and the package registries are packages.example.com.
type workplace struct {
	*world
	// user is nil if the tests do not run as root, and so are an ordinary user's already.
	user *syscall.Credential
}

func newWorkplace(t *testing.T) *workplace {
	w := &workplace{world: newWorld(t)}
	keychaintest.Need(t, "bwrap", "git", "go", "npm", "java", "wget")
	modules := needNode(t) + "/node_modules"
	giteaURL, giteaToken := startGitea(w.world)
	gitea, err := url.Parse(giteaURL)
	must(t, err)
	hosts := http.NewServeMux()
	hosts.Handle("example.com/", httputil.NewSingleHostReverseProxy(gitea))
	hosts.Handle("api.example.com/", w.world)
	hosts.Handle("packages.example.com/", w.registries(modules))
	w.behindTLS(hosts)
	w.routes.Handle("/v1/", typed("application/json", `{"object":"balance"}`))

	w.pipe(giteaToken, "secret", "add", "gitea_token")
	w.ok("preset", "add", "git", "--template", "gitea-git", "--base-url", "https://example.com",
		"--approval", "auto", "--confirm-auto")
	w.approveBy("true") // A push asks.
	w.preset("api", "auto", "--base-url", "https://api.example.com")
	w.onHost(fmt.Sprintf(`
		curl -fsS -H 'Authorization: token %s' --json '{"name":"app","private":true,"auto_init":true}' \
			%s/api/v1/user/repos >/dev/null
		mkdir -p .local/bin .local/lib/node_modules go/bin
		cp "$(command -v warden)" .local/bin/
		cp -r %s/pnpm .local/lib/node_modules/
		ln -s ../lib/node_modules/pnpm/bin/pnpm.cjs .local/bin/pnpm
		put .npmrc $'registry=https://packages.example.com/npm/\n//npm.example/:_authToken=canary\naudit=false'
		put .config/go/env $'GOPROXY=https://packages.example.com/go\nGONOSUMDB=example.com\nGOTOOLCHAIN=local'
		git config --global user.name Dev
		git config --global user.email dev@example.test`, giteaToken, giteaURL, modules))
	w.becomeOrdinaryUser()
	return w
}

// registries serves one Go module, and the installed Stripe SDK as an npm package.
func (w *workplace) registries(modules string) http.Handler {
	tarball := w.onHost("tar -cz --transform s/^stripe/package/ -C " + modules + " stripe")
	const goMod = "module example.com/hello\n\ngo 1.22\n"
	mux := http.NewServeMux()
	mux.Handle("/npm/stripe.tgz", typed("application/octet-stream", tarball))
	mux.Handle("/npm/stripe", typed("application/json", `{"name":"stripe","dist-tags":{"latest":"1.0.0"},"versions":
		{"1.0.0":{"name":"stripe","version":"1.0.0",
		"dist":{"tarball":"https://packages.example.com/npm/stripe.tgz"}}}}`))
	const versions = "/go/example.com/hello/@v/"
	mux.Handle(versions+"list", typed("text/plain", "v1.0.0\n"))
	mux.Handle(versions+"v1.0.0.info", typed("application/json", `{"Version":"v1.0.0"}`))
	mux.Handle(versions+"v1.0.0.mod", typed("text/plain", goMod))
	mux.HandleFunc(versions+"v1.0.0.zip", func(rw http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(rw)
		defer archive.Close()
		const program = "package main\n\nfunc main() { println(\"hello from Go\") }\n"
		for name, content := range map[string]string{"go.mod": goMod, "main.go": program} {
			file, _ := archive.Create("example.com/hello@v1.0.0/" + name)
			_, _ = io.WriteString(file, content)
		}
	})
	return mux
}

// becomeOrdinaryUser hands the scratch home to nobody, if the tests run as root.
func (w *workplace) becomeOrdinaryUser() {
	path := filepath.SplitList(os.Getenv("PATH"))
	if os.Getuid() == 0 {
		const nobody = 65534
		w.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		w.onHost(fmt.Sprintf("chown -R %d:%[1]d .", nobody))
		path = slices.DeleteFunc(path, func(dir string) bool { return w.asUser("test", "-x", dir).Run() != nil })
	}
	w.env = append(w.env, "PATH="+w.dir+"/.local/bin:"+w.dir+"/go/bin:"+strings.Join(path, ":"))
	// Go makes its module cache read-only, which would keep the home from being removed.
	w.Cleanup(func() { w.onHost("chmod -R u+w .") })
}

func (w *workplace) asUser(name string, args ...string) *exec.Cmd {
	cmd := w.command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL, Credential: w.user}
	return cmd
}

// run returns `warden run FLAGS` with a script that stops at its first failure.
func (w *workplace) run(flags, script string) *exec.Cmd {
	args := append(strings.Fields("run --workdir project "+flags), "--", "bash", "-ec", script)
	return w.asUser(w.dir+"/.local/bin/warden", args...)
}

// succeed runs a command that must succeed, with nothing held for review, and returns what it printed.
func (w *workplace) succeed(cmd *exec.Cmd) string {
	w.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v:\n%s", cmd, err, out)
	}
	expect(w, string(out), "!warden review", "!canary")
	return string(out)
}

func (w *workplace) inside(script string) string {
	w.Helper()
	return w.succeed(w.run("", script))
}

func (w *workplace) outside(script string) string {
	w.Helper()
	return w.succeed(w.asUser("bash", "-ec", "cd project; "+script))
}

func TestAWorkingDay(t *testing.T) {
	keychaintest.Stress(t)
	w := newWorkplace(t)
	expect(t, w.inside("id -u"), "!(?m)^0$")
	w.workWithGit()
	w.installPackages()
	w.callTheAPI()
	w.openADevServer()
}

func (w *workplace) workWithGit() {
	w.inside("git clone -q https://example.com/dev/app.git .")
	// The user has two branches of their own, which differ in a file that their editor runs.
	w.outside(`mkdir .vscode; echo '{"a":1}' >.vscode/settings.json; git add .; git commit -qm settings
		git switch -qc other; echo '{"a":2}' >.vscode/settings.json; git commit -qam other; git switch -q main`)
	w.inside(`git switch -qc feature; echo work >file; git add file; git commit -qm work; git push -qu origin feature
		git branch -m feature work
		git remote add upstream https://example.com/dev/app.git; git fetch -q upstream
		git checkout -q -b theirs upstream/feature
		git worktree add -q .git/trees/fix -b fix; git -C .git/trees/fix commit -q --allow-empty -m fix
		git switch -q other; test -z "$(git status --porcelain)"`)
	out := w.outside(`git status --porcelain; cat .vscode/settings.json; git rev-parse --abbrev-ref {work,theirs}@{u}
		git log -1 --format=%s fix`)
	expect(w, out, `^\{"a":2\}\norigin/feature\nupstream/feature\nfix\n$`)
}

func (w *workplace) installPackages() {
	w.inside(`go mod init app; go get example.com/hello; go install example.com/hello@latest
		npm init -y >/dev/null; npm install stripe
		mkdir ../second; cd ../second; pnpm init; pnpm add stripe; test -e node_modules/stripe/package.json
		mkdir "$OLDPWD/web"; cd "$OLDPWD/web"; pnpm init; pnpm add stripe`)
	expect(w, w.outside("ls -A; grep storeDir web/node_modules/.modules.yaml"), "!pnpm-store", "share/pnpm/store/v")
	expect(w, w.inside("hello"), "hello from Go")
	expect(w, w.outside("cat go.mod; ls -A ~ ~/go/bin"), "example.com/hello v1.0.0", "!second", "!\nhello")
}

func (w *workplace) callTheAPI() {
	w.inside(`wget -qO- https://api.example.com/wget
		cat >/tmp/Get.java <<-'END'
			import java.net.*;
			import java.net.http.*;
			class Get {
				public static void main(String[] args) throws Exception {
					var request = HttpRequest.newBuilder(URI.create("https://api.example.com/java")).build();
					HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.discarding());
				}
			}
		END
		java /tmp/Get.java
		node -e 'require("stripe")("warden-placeholder", {host: "api.example.com"}).balance.retrieve()'`)
	var sent []string
	for _, request := range w.requests() {
		sent = append(sent, request.URL.Path+" "+request.Header.Get("Authorization"))
	}
	want := []string{"/wget Bearer " + token, "/java Bearer " + token, "/v1/balance Bearer " + token}
	if !slices.Equal(sent, want) {
		w.Errorf("the API got %q", sent)
	}
}

func (w *workplace) openADevServer() {
	port := unusedPort(w)
	w.succeed(w.run("--save --publish "+port, "true"))
	program := `http.createServer((_, reply) => reply.end("my app")).listen(` + port + `, "localhost")`
	server := w.run("", "exec node -e '"+program+"'")
	keychaintest.Start(w, server)
	eventually(w, "the dev server", func() bool {
		page, _ := w.command("curl", "-s", "http://localhost:"+port).Output()
		return string(page) == "my app"
	})
	// A second run on the project works meanwhile, although the first has the saved port.
	expect(w, w.inside("git status --short"), "does not publish its saved port", "package.json")
}
