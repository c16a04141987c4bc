// Package view decides which of the host's files a command sees.
package view

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/sweep"
)

// Spec is what a view is made from.
type Spec struct {
	Project sandbox.Project
	// Binary is Warden's own program.
	Binary string
	// Write are further folders that the user wants writable.
	Write []string
	// Private are Warden's own files. They are hidden, and no writable folder may contain them.
	Private []string
}

// A View is what a command sees of the host.
type View struct {
	Plan *sandbox.Plan
	// Writable are the host's own folders that the command can change. The project's root comes first.
	Writable []string
}

// credentials are hidden, under the user's home.
var credentials = strings.Fields(`
	.local/share/keyrings .local/share/kwalletd .local/share/warden-keys .config/warden .gnome2/keyrings .password-store .config/op .1password
	.ssh .gnupg .aws .azure .config/gcloud .kube .docker .config/containers/auth.json .vault-token .terraform.d/credentials.tfrc.json
	.config/gh .config/glab-cli .config/tea .netrc .git-credentials .config/git/credentials .git-credential-cache
	.npmrc .pypirc .cargo/credentials.toml .gem/credentials .pgpass .Xauthority .ICEauthority
	.mozilla .config/mozilla .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge .var/app snap
	.claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json`)

// credentialVariables name such a place, when it is not the usual one.
var credentialVariables = strings.Fields(`
	GH_CONFIG_DIR GNUPGHOME PASSWORD_STORE_DIR AWS_SHARED_CREDENTIALS_FILE DOCKER_CONFIG KUBECONFIG NETRC XAUTHORITY SSH_AUTH_SOCK`)

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) {
		return resolved
	}
	return ""
}

// New returns the view.
func New(spec Spec) (*View, error) {
	home := spec.Project.UserHome
	v := &View{Plan: &sandbox.Plan{}}
	top, err := os.ReadDir("/")
	if err != nil {
		return nil, err
	}
	for _, entry := range top {
		path := "/" + entry.Name()
		if target, err := os.Readlink(path); err == nil {
			v.Plan.Add(sandbox.Entry{Path: path, Access: sandbox.Link, Target: target})
		} else if entry.IsDir() && path != "/dev" && path != "/proc" {
			v.Plan.Add(sandbox.Entry{Path: path, Access: sandbox.Read})
		}
	}
	for _, dir := range []string{"/run", "/var/run", "/tmp", "/var/tmp", os.Getenv("XDG_RUNTIME_DIR"), os.Getenv("TMPDIR")} {
		if dir = resolve(dir); dir != "" && dir != home {
			v.Plan.Add(sandbox.Entry{Path: dir})
		}
	}
	v.Plan.Add(sandbox.Entry{Path: home, Access: sandbox.Read}, sandbox.Entry{Path: sandbox.Dir})
	writable := append([]string{spec.Project.Root}, spec.Write...)
	if common := sweep.RepositoryOf(spec.Project.Root); common != "" {
		writable = append(writable, common)
	}
	for _, dir := range writable {
		if err := v.open(dir, append([]string{home, spec.Binary}, spec.Private...), spec.Private); err != nil {
			return nil, err
		}
	}
	cache := filepath.Join(home, ".cache")
	own := filepath.Join(spec.Project.PrivateHome(), ".cache")
	for _, dir := range []string{cache, own} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
	}
	v.Plan.Add(sandbox.Entry{Path: resolve(cache), Access: sandbox.Write, Source: own})
	v.Plan.Add(sandbox.Entry{Path: spec.Binary, Access: sandbox.Read})
	for _, path := range slices.Concat(spec.Private, credentialPaths(home), listeningSockets()) {
		if path = resolve(path); v.Plan.Shows(path) && !slices.Contains(v.Writable, filepath.Dir(path)) {
			v.Plan.Add(sandbox.Entry{Path: path})
		}
	}
	return v, nil
}

func (v *View) open(given string, mustNotContain, mustNotBeIn []string) error {
	dir := resolve(given)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder", given)
	}
	for _, path := range mustNotContain {
		if sandbox.Within(dir, resolve(path)) || sandbox.Within(dir, path) {
			return fmt.Errorf("%s would be writable, and it contains %s; start in a project's own folder, and keep Warden out of it", dir, path)
		}
	}
	if slices.ContainsFunc(mustNotBeIn, func(path string) bool { return sandbox.Within(resolve(path), dir) }) {
		return fmt.Errorf("%s is among Warden's own files, and cannot be writable", dir)
	}
	v.Plan.Add(sandbox.Entry{Path: dir, Access: sandbox.Write})
	v.Writable = append(v.Writable, dir)
	return nil
}

func credentialPaths(home string) (paths []string) {
	for _, name := range credentials {
		paths = append(paths, filepath.Join(home, name))
		for prefix, variable := range map[string]string{".config/": "XDG_CONFIG_HOME", ".local/share/": "XDG_DATA_HOME"} {
			if rest, ok := strings.CutPrefix(name, prefix); ok && os.Getenv(variable) != "" {
				paths = append(paths, filepath.Join(os.Getenv(variable), rest))
			}
		}
	}
	for _, variable := range credentialVariables {
		paths = append(paths, filepath.SplitList(os.Getenv(variable))...)
	}
	return paths
}

// listeningSockets finds those outside the usual folders. Abstract ones stay behind with the network.
func listeningSockets() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if _, path, ok := strings.Cut(line, " /"); ok {
			paths = append(paths, "/"+strings.TrimSuffix(path, "\n"))
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || info.Mode().Type() != os.ModeSocket
	})
}
