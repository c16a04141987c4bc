package view

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A toolchain's folder is never shown whole, since tools keep their logins beside their programs. Only what has one of
// the names below is.

// libraries are what any program may need beside its bin folder.
var libraries = []string{"lib", "lib32", "lib64", "libexec", "include", "node_modules"}

// A layout is what a kind of toolchain needs beyond libraries and share.
type layout struct {
	name string
	// marker is a path that tells such a toolchain from other folders.
	marker string
	// parts are names, or patterns for them, with spaces between.
	parts string
}

var layouts = []layout{
	{name: "Go", marker: "pkg/tool", parts: "pkg src api misc VERSION go.env"},
	{name: "a JDK", marker: "release", parts: "release conf jmods jre"},
	{name: "Maven", marker: "bin/m2.conf", parts: "boot"},
	{name: "a virtualenv", marker: "pyvenv.cfg", parts: "pyvenv.cfg"},
	{name: "conda", marker: "conda-meta", parts: "conda-meta ssl etc envs go *-conda-linux-*"},
	{name: "Homebrew", marker: "Cellar", parts: "Cellar opt etc Homebrew"},
	{name: ".NET", marker: "host/fxr", parts: "host sdk sdk-manifests shared packs templates"},
	{name: "pnpm", marker: "pnpm", parts: "global .tools nodejs"},
	{name: "Volta", marker: "bin/volta", parts: "tools layout.v*"},
	{name: "Google Cloud's CLI", marker: "bin/gcloud", parts: "platform data .install VERSION"},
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
			v.showMatching(prefix, strings.Fields(layout.parts), "part of "+layout.name)
		}
	}
	if exists(filepath.Join(prefix, "conda-meta")) {
		v.hideCondaVariables(prefix)
	}
}

// hideCondaVariables covers the files in which conda keeps each environment's variables, and so other projects' keys.
func (v *View) hideCondaVariables(prefix string) {
	for _, environment := range []string{".", "envs/*"} {
		for pattern, empty := range map[string]string{"conda-meta/state": "{}", "etc/conda/activate.d/env_vars.*": ""} {
			names, _ := fs.Glob(os.DirFS(prefix), path.Join(environment, pattern)) // The patterns are well-formed.
			for _, name := range names {
				v.replace(filepath.Join(prefix, name), empty, "without conda's variables")
			}
		}
	}
}

// isShared reports whether many programs keep their data in dir, as in ~/.local.
func (v *View) isShared(dir string) bool {
	data := v.dataHome()
	shared := []string{v.home, filepath.Join(v.home, ".local"), v.configHome(), data, filepath.Dir(data)}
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
