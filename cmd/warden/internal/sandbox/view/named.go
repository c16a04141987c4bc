package view

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// addNamedFolders gives the command a folder wherever a variable tells a tool to write, such as GOMODCACHE or
// CARGO_HOME. One within the home is in the private home anyway. Any other gets a private folder of its own.
func (v *View) addNamedFolders() {
	for _, entry := range v.spec.Env {
		name, value, _ := strings.Cut(entry, "=")
		name = strings.ToUpper(name)
		isScratch := name == "TMPDIR" || name == "XDG_RUNTIME_DIR"
		isCache := strings.Contains(name, "CACHE")
		isToolsFolder := strings.HasSuffix(name, "_HOME") || name == "GOPATH" || name == "CARGO_TARGET_DIR"
		if !isScratch && !isCache && !isToolsFolder {
			continue
		}
		path, isPlain := v.plainFolder(value)
		around := v.Plan.Covering(path)
		switch {
		case !isPlain || v.isWardensOwn(path) || around.Access == sandbox.Write || around.Path == path:
		case isScratch:
			v.Plan.Add(sandbox.Entry{Path: path, Why: "$" + name + ", for this run"})
		case around.Access == sandbox.Hidden || isCache && isFolder(path):
			v.addPrivateFolder(path, "the project's own $"+name)
		}
	}
}

// plainFolder returns a variable's value without links, if it is one path at which a folder can stand.
func (v *View) plainFolder(value string) (string, bool) {
	if !filepath.IsAbs(value) || strings.Contains(value, ":") {
		return "", false
	}
	path, err := v.follow(value)
	if err != nil {
		path = filepath.Clean(value)
		parent, _ := v.Plan.Resolve(filepath.Dir(path), nil)
		return path, !exists(path) && parent == filepath.Dir(path) && !v.Plan.Shows(parent) && !isKernels(path)
	}
	return path, isFolder(path) && path != "/" && !isKernels(path)
}

func isKernels(path string) bool {
	return sandbox.Within("/proc", path) || sandbox.Within("/dev", path)
}

func (v *View) addPrivateFolder(path, why string) {
	digest := sha256.Sum256([]byte(path))
	source := filepath.Join(v.spec.Project.State, "elsewhere", fmt.Sprintf("%x", digest[:8]))
	v.Plan.Add(sandbox.Entry{Path: path, Access: sandbox.Write, Source: source, Why: why})
}
