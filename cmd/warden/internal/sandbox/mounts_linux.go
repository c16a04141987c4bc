package sandbox

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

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

// A plan is bubblewrap's mounts.
type plan struct {
	mounts   []mount
	writable []string
	guard    guard
}

type mount struct {
	at   string
	args []string
}

func (p *plan) add(args ...string) { p.mounts = append(p.mounts, mount{args[len(args)-1], args}) }

// args puts shallower mounts first, so that each deeper one shows through.
func (p *plan) args() (args []string) {
	slices.SortStableFunc(p.mounts, func(a, b mount) int { return len(a.at) - len(b.at) })
	for _, m := range p.mounts {
		args = append(args, m.args...)
	}
	return args
}

// resolve returns path without links, or "" if it is not there.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) {
		return resolved
	}
	return ""
}

func within(dir, path string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}

// visible reports whether the host's file at path would show inside.
func (p *plan) visible(path string) bool {
	var deepest mount
	for _, m := range p.mounts {
		if within(m.at, path) && len(m.at) >= len(deepest.at) {
			deepest = m
		}
	}
	return len(deepest.args) == 3 && deepest.args[1] == deepest.at
}

func (p *plan) hide(path, emptyFile string) {
	if path = resolve(path); path == "" || !p.visible(path) {
		return
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		p.add("--tmpfs", path)
	} else {
		p.add("--ro-bind", emptyFile, path)
	}
}

func newPlan(spec Spec, binary, scratch string) (*plan, error) {
	home, err := os.UserHomeDir()
	if home = resolve(home); home == "" {
		return nil, cmp.Or(err, errors.New("the user's home does not exist"))
	}
	p := &plan{}
	p.add("--ro-bind", "/", "/")
	p.add("--dev", "/dev")
	p.add("--proc", "/proc")
	// A read-only mount does not stop connect, so the folders where sockets live start empty.
	for _, dir := range []string{"/run", "/var/run", "/tmp", "/var/tmp", os.Getenv("XDG_RUNTIME_DIR"), os.Getenv("TMPDIR")} {
		if dir = resolve(dir); dir != "" && dir != home {
			p.add("--tmpfs", dir)
		}
	}
	p.add("--ro-bind", home, home)
	p.add("--ro-bind-try", "/run/current-system", "/run/current-system") // NixOS keeps its programs there
	p.add("--ro-bind", spec.Shared, Dir)

	project := projectOf(spec.Folder, home)
	agent := FindAgent(spec.Command[0])
	state := agent.StateFolder(home)
	if state != "" {
		if err := os.MkdirAll(state, 0o700); err != nil {
			return nil, err
		}
		spec.Write = append(slices.Clone(spec.Write), state)
	}
	mustNotContain := slices.Concat([]string{home, binary, spec.Shared}, spec.Private)
	for _, dir := range append([]string{project}, spec.Write...) {
		if err := p.open(dir, mustNotContain, spec.Private); err != nil {
			return nil, err
		}
	}
	// A linked worktree keeps its index, objects and refs in the repository's git folder.
	if common := repositoryOf(resolve(project)); common != "" {
		p.closeWorktrees(common)
		if err := p.open(common, mustNotContain, spec.Private); err != nil {
			return nil, err
		}
	}
	if err := p.addCaches(home, project); err != nil {
		return nil, err
	}
	p.add("--ro-bind", binary, binary)

	for _, dir := range p.writable {
		p.protectGit(dir)
		p.protect(dir, hostRuns...)
	}
	if state != "" {
		p.protect(resolve(state), agent.runs...)
	}
	for _, path := range spec.Trusted {
		for _, dir := range p.writable {
			if rest, err := filepath.Rel(dir, path); err == nil && within(dir, path) {
				p.protect(dir, rest)
			}
		}
	}
	for _, name := range agent.copied {
		if data, err := os.ReadFile(filepath.Join(home, name)); err == nil {
			if err := os.WriteFile(filepath.Join(scratch, name), data, 0o600); err != nil {
				return nil, err
			}
			p.add("--bind", filepath.Join(scratch, name), resolve(filepath.Join(home, name)))
		}
	}

	empty := filepath.Join(scratch, "empty")
	for _, path := range slices.Concat(spec.Private, credentialPaths(home), listeningSockets()) {
		// The agent needs its own login.
		if state == "" || filepath.Dir(path) != state || slices.Contains(spec.Private, path) {
			p.hide(path, empty)
		}
	}
	return p, os.WriteFile(empty, nil, 0o400)
}

// projectOf returns the repository that folder is in, or else folder.
func projectOf(folder, home string) string {
	for dir := resolve(folder); dir != "" && !within(dir, home); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return folder
}

func (p *plan) open(given string, mustNotContain, mustNotBeIn []string) error {
	dir := resolve(given)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder", given)
	}
	for _, path := range mustNotContain {
		if within(dir, resolve(path)) || within(dir, path) {
			return fmt.Errorf("%s would be writable, and it contains %s; start in a project's own folder, and keep Warden out of it", dir, path)
		}
	}
	if slices.ContainsFunc(mustNotBeIn, func(path string) bool { return within(resolve(path), dir) }) {
		return fmt.Errorf("%s is among Warden's own files, and cannot be writable", dir)
	}
	p.add("--bind", dir, dir)
	p.writable = append(p.writable, dir)
	return nil
}

// addCaches gives the project caches of its own. The host's hold code that the host would run.
func (p *plan) addCaches(home, project string) error {
	usual := filepath.Join(home, ".cache")
	own := filepath.Join(usual, "warden-run", fmt.Sprintf("%x", sha256.Sum256([]byte(project)))[:16])
	for name, place := range map[string]string{"cache": usual, "cargo-registry": filepath.Join(home, ".cargo", "registry"), "cargo-git": filepath.Join(home, ".cargo", "git")} {
		if name != "cache" && resolve(place) == "" {
			continue
		}
		if err := os.MkdirAll(filepath.Join(own, name), 0o700); err != nil {
			return err
		}
		p.add("--bind", filepath.Join(own, name), resolve(place))
	}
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
