package view

import (
	"os"
	"path/filepath"
	"slices"
)

// A toolchain's folder is never shown whole, since tools keep their logins beside their programs. Only what has one of
// the names below is.

// libraries are what any program may need beside its bin folder.
var libraries = []string{"lib", "lib32", "lib64", "libexec", "include", "node_modules"}

// A layout is what a kind of toolchain needs beyond libraries and share.
type layout struct {
	// marker is a path that tells such a toolchain from other folders.
	marker string
	// parts are names, or patterns for them.
	parts []string
}

var layouts = []layout{
	{marker: "pkg/tool", parts: []string{"pkg", "src", "api", "misc", "VERSION", "go.env"}},               // Go
	{marker: "release", parts: []string{"release", "conf", "jmods", "jre"}},                               // a JDK
	{marker: "bin/m2.conf", parts: []string{"boot"}},                                                      // Maven
	{marker: "pyvenv.cfg", parts: []string{"pyvenv.cfg"}},                                                 // a virtualenv
	{marker: "conda-meta", parts: []string{"conda-meta", "ssl", "etc", "envs", "go", "*-conda-linux-*"}},  // conda
	{marker: "Cellar", parts: []string{"Cellar", "opt", "etc", "Homebrew"}},                               // Homebrew
	{marker: "host/fxr", parts: []string{"host", "sdk", "sdk-manifests", "shared", "packs", "templates"}}, // .NET
	{marker: "pnpm", parts: []string{"global", ".tools", "nodejs"}},                                       // pnpm's home
	{marker: "bin/volta", parts: []string{"tools", "layout.v*"}},                                          // Volta
	{marker: "bin/gcloud", parts: []string{"platform", "data", ".install", "VERSION"}},                    // Google Cloud's CLI
}

// addLibraries shows what the programs of the toolchain in prefix need.
func (v *View) addLibraries(prefix string) {
	const why = "a toolchain's"
	if prefix == v.home {
		return
	}
	for _, name := range libraries {
		v.show(filepath.Join(prefix, name), why)
	}
	if v.isShared(prefix) {
		return
	}
	v.show(filepath.Join(prefix, "share"), why)
	v.addSetting(filepath.Join(prefix, "etc", "npmrc"))
	for _, layout := range layouts {
		if exists(filepath.Join(prefix, layout.marker)) {
			v.showMatching(prefix, layout.parts, why)
		}
	}
}

// isShared reports whether many programs keep their data in dir, as in ~/.local.
func (v *View) isShared(dir string) bool {
	shared := []string{v.home, filepath.Join(v.home, ".local"), v.configHome(), v.dataHome(), filepath.Dir(v.dataHome())}
	return slices.Contains(shared, dir)
}

// showMatching shows what in dir has a name that fits one of patterns.
func (v *View) showMatching(dir string, patterns []string, why string) {
	files, _ := os.ReadDir(dir) // Of a folder that cannot be read, nothing is shown.
	for _, file := range files {
		fits := func(pattern string) bool {
			matches, _ := filepath.Match(pattern, file.Name()) // The patterns are well-formed.
			return matches
		}
		if slices.ContainsFunc(patterns, fits) {
			v.show(filepath.Join(dir, file.Name()), why)
		}
	}
}

// managerParts are what a version manager such as pyenv, rbenv, asdf or mise needs beside its shims.
var managerParts = []string{"versions", "installs", "plugins", "bin", "version", "*.d", "completions"}

// addManager shows the version manager in dir, with all that it has installed.
func (v *View) addManager(dir string) {
	if !v.isShared(dir) {
		v.showMatching(dir, managerParts, "a version manager's")
	}
}

// addManagedVersions shows the toolchains of the managers that have no shims, and to which PATH does not lead. Each is
// shown by itself, so that the command can install another beside them.
func (v *View) addManagedVersions() {
	stores := []string{
		filepath.Join(v.locate("RUSTUP_HOME", v.home, ".rustup"), "toolchains"),
		v.locate("UV_PYTHON_INSTALL_DIR", v.dataHome(), "uv/python"),
		filepath.Join(v.locate("FNM_DIR", v.dataHome(), "fnm"), "node-versions"),
		filepath.Join(v.locate("MISE_DATA_DIR", v.dataHome(), "mise"), "installs"),
	}
	for _, store := range stores {
		if dir, err := v.follow(store); err == nil {
			v.showMatching(dir, []string{"[^.]*"}, "a version manager's")
		}
	}
}
