package view

import (
	"bufio"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

const (
	onPath = "on PATH"
	// hostSuffix marks the host's own folder of programs, beside the command's writable one.
	hostSuffix = ".host"
)

// packagedFolders hold thousands of programs, whose links all stay within the system.
var packagedFolders = []string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}

// addToolchains shows what PATH leads to, and what that needs in order to run.
func (v *View) addToolchains() {
	for _, dir := range filepath.SplitList(v.getenv("PATH")) {
		v.addProgramFolder(dir)
	}
	// A variable such as JAVA_HOME or GOROOT names a toolchain that need not be on PATH.
	for _, entry := range v.spec.Env {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasSuffix(name, "_HOME") || strings.HasSuffix(name, "ROOT") {
			v.addProgramFolder(filepath.Join(value, "bin"))
		}
	}
	for _, dir := range filepath.SplitList(v.getenv("LD_LIBRARY_PATH")) {
		if dir, err := v.follow(dir); err == nil && strings.HasPrefix(filepath.Base(dir), "lib") {
			v.show(dir, "on LD_LIBRARY_PATH")
		}
	}
	v.addManagedVersions()
	v.addProgram(v.spec.Program)
}

// addProgramFolder shows a folder on PATH.
func (v *View) addProgramFolder(given string) {
	dir, err := v.follow(given)
	if err != nil || v.programFolders[dir] || v.Plan.IsWritable(dir) || slices.Contains(packagedFolders, dir) {
		return
	}
	v.programFolders[dir] = true
	files, err := os.ReadDir(dir)
	if err != nil {
		return
	}
	switch {
	case v.Plan.Shows(dir):
	case !holdsOnlyPrograms(dir):
		v.showLoosePrograms(dir, files)
	case v.takesInstalls(dir):
		v.showBesideWritable(dir, files)
		v.addLibraries(filepath.Dir(dir))
	default:
		v.show(dir, onPath)
		v.addLibraries(filepath.Dir(dir))
	}
	if filepath.Base(dir) == "shims" {
		v.addManager(filepath.Dir(dir))
	}
	v.followPrograms(dir, files)
}

// holdsOnlyPrograms reports whether dir is, by its name, a folder for programs alone.
func holdsOnlyPrograms(dir string) bool {
	return slices.Contains([]string{"bin", "sbin", "shims", "condabin"}, filepath.Base(dir))
}

// showLoosePrograms shows the programs in a folder that can hold anything, such as an unpacked archive or the home.
func (v *View) showLoosePrograms(dir string, files []fs.DirEntry) {
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		if file.Type().IsRegular() && isProgram(path) {
			v.show(path, onPath)
		}
	}
	v.addLibraries(dir)
}

// takesInstalls reports whether dir is one such as ~/go/bin or ~/.local/bin, where a tool installs single programs.
func (v *View) takesInstalls(dir string) bool {
	prefix := filepath.Dir(dir)
	isOwnToolchain := exists(filepath.Join(prefix, "lib")) || exists(filepath.Join(prefix, "libexec"))
	canBeWritable := v.Plan.Covering(dir).IsPrivateFolder()
	return canBeWritable && filepath.Base(dir) == "bin" && (v.isShared(prefix) || !isOwnToolchain)
}

// showBesideWritable leaves dir writable, so that `go install` and its kin work, and fills it with links to the host's
// programs. Those are shown beside it, where their own relative links still hold.
func (v *View) showBesideWritable(dir string, files []fs.DirEntry) {
	beside := dir + hostSuffix
	v.Plan.Add(sandbox.Entry{Path: beside, Access: sandbox.Read, Source: dir, Why: onPath})
	for _, file := range files {
		target := filepath.Join("..", filepath.Base(beside), file.Name())
		v.addUnlessDecided(sandbox.Entry{Path: filepath.Join(dir, file.Name()), Access: sandbox.Link, Target: target})
	}
}

// standInFor returns where a host's path is shown by showBesideWritable, or "".
func (v *View) standInFor(path string) string {
	for _, entry := range v.Plan.Entries() {
		if entry.Access == sandbox.Read && sandbox.Within(entry.Source, path) {
			return entry.Path + strings.TrimPrefix(path, entry.Source)
		}
	}
	return ""
}

// followPrograms shows what the links and scripts in dir lead to.
func (v *View) followPrograms(dir string, files []fs.DirEntry) {
	// A toolchain's own scripts name its own interpreter, and reading them all would slow the start.
	readsScripts := v.isShared(filepath.Dir(dir))
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		switch {
		case file.Type() == fs.ModeSymlink && !v.leadsIntoView(path):
			v.addProgram(path)
		case file.Type().IsRegular() && readsScripts:
			v.addProgram(interpreterOf(path))
		}
	}
}

// leadsIntoView is a quick test for the usual link, whose target is shown already.
func (v *View) leadsIntoView(link string) bool {
	target, _ := os.Readlink(link)
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(link), target)
	}
	return v.Plan.Shows(link) && v.Plan.Shows(target)
}

// addProgram shows the program that path leads to. A link to anything else shows nothing.
func (v *View) addProgram(path string) {
	program, err := v.Plan.Resolve(path, nil)
	if err != nil || !isProgram(program) {
		return
	}
	_, _ = v.follow(path) // It has just resolved.
	dir := filepath.Dir(program)
	modules, _, isInModules := strings.Cut(program, "/node_modules/")
	switch {
	case v.Plan.Shows(program):
	case isInModules: // A package needs those that were installed with it.
		v.show(modules+"/node_modules", onPath)
	case holdsOnlyPrograms(dir):
		v.addProgramFolder(dir)
	default:
		v.show(program, onPath)
		v.addLibraries(dir)
	}
}

func isProgram(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o111 != 0
}

// interpreterOf returns the program in a script's first line, or "".
func interpreterOf(script string) string {
	const maxLine = 256
	file, err := os.Open(script)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReaderSize(io.LimitReader(file, maxLine), maxLine).ReadString('\n')
	command, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(command)
	if !isScript || len(words) == 0 {
		return ""
	}
	return words[0]
}
