package view

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// systemFolders hold what the machine's administrator has installed. Other homes, mounted disks and services' data
// are not among them.
var systemFolders = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys",
	// These are where package managers keep their programs, or links to them.
	"/nix", "/gnu", "/snap", "/run/current-system", "/var/lib/snapd/snap", "/var/opt", "/var/usrlocal",
	"/var/lib/alternatives", "/var/lib/ca-certificates", "/var/lib/dpkg", "/var/cache/fontconfig",
	// These are links into /run.
	"/var/run", "/var/lock",
}

// scratchFolders are empty at the start, and last for the run. Sockets live in the host's, and a read-only mount would
// not stop a connection to them.
var scratchFolders = []string{"/tmp", "/var/tmp", "/run", sandbox.Dir}

func (v *View) addSystem() {
	for _, dir := range scratchFolders {
		v.Plan.Add(sandbox.Entry{Path: dir, Why: "for this run"})
	}
	for _, dir := range systemFolders {
		isRunFolder := (dir == "/var/run" || dir == "/var/lock") && isFolder(dir)
		if parent, _ := filepath.EvalSymlinks(filepath.Dir(dir)); parent == filepath.Dir(dir) && !isRunFolder {
			v.show(dir, "the system")
		}
	}
	v.keepPathInLoginShells()
}

// keepPathInLoginShells is for a system whose profile sets PATH anew, as Debian's does. Agents run their commands in a
// login shell, and the user's own start-up files, which would put the toolchains back, are not shown.
func (v *View) keepPathInLoginShells() {
	const path = "/etc/profile"
	profile, _ := os.ReadFile(path) // Without one, PATH stays.
	if strings.Contains(string(profile), "PATH=") {
		content := "warden_path=$PATH\n" + string(profile) + "\nPATH=$warden_path:$PATH\nunset warden_path\n"
		v.replace(path, content, "keeps PATH in a login shell")
	}
}

// keychainFolders hold the files behind the OS keychain, within the user's data folder.
var keychainFolders = []string{"keyrings", "kwalletd", "warden-keys"}

// hideWardensOwn covers Warden's files and the keychain's, should a folder around them be shown.
func (v *View) hideWardensOwn() {
	paths := v.private()
	for _, name := range keychainFolders {
		paths = append(paths, filepath.Join(v.dataHome(), name), filepath.Join(v.home, ".local", "share", name))
	}
	for _, path := range paths {
		if resolved, err := filepath.EvalSymlinks(path); err == nil && v.Plan.Shows(resolved) {
			v.Plan.Remove(resolved)
			v.Plan.Add(sandbox.Entry{Path: resolved, Why: "Warden's own, or the keychain's"})
		}
	}
}

// private returns Warden's own files, among which are the private homes of all projects.
func (v *View) private() []string {
	return append(slices.Clone(v.spec.Private), filepath.Dir(v.spec.Project.State))
}

// hideSockets covers the sockets that listen in a shown folder. Abstract ones stay behind with the network.
func (v *View) hideSockets() {
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		_, rest, hasPath := strings.Cut(strings.TrimSuffix(line, "\n"), " /")
		if !hasPath {
			continue
		}
		path, err := filepath.EvalSymlinks("/" + rest)
		if err != nil || !v.Plan.Shows(path) {
			continue
		}
		if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket {
			v.Plan.Add(sandbox.Entry{Path: path, Why: "a socket of the host's"})
		}
	}
}
