// Package view decides which of the host's files a command sees: the system, the project, the user's toolchains and
// plain settings, and a private home. All else is out of sight because nothing shows it.
package view

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
)

// Spec is what a view is made from. Its paths are absolute.
type Spec struct {
	Project sandbox.Project
	// Env is the user's environment, which says where the toolchains and settings are.
	Env []string
	// Program is the command's first word.
	Program string
	// Binary is Warden's own program.
	Binary string
	// Private are Warden's own files. They are never shown, and no writable folder may contain them.
	Private []string
	// Read, Write and Hide are the user's adjustments.
	Read, Write, Hide []string
	// AddMore, if it is set, adds further entries once the writable folders are known. Hide applies to them too.
	AddMore func(*View) error
	// RouteGit, if it is set, returns the address that the command must use in place of one in the user's git config.
	RouteGit func(address string) string
}

// A View is what a command sees of the host.
type View struct {
	Plan *sandbox.Plan
	// Writable are the host's own folders that the command can change. The project's root comes first.
	Writable []string
	// Readable are the folders of --read that nothing else shows.
	Readable []string
	// Warnings are sentences for the user, about what could not be shown.
	Warnings []string
	// Signing is how the user has git sign. The command's git signs nothing unasked, unless KeepSigning is called.
	Signing Signing
	// GitAddresses are those of the project's remotes and submodules. An earlier run may have written them.
	GitAddresses []string

	spec Spec
	home string
	// programFolders has those that were looked through, without links.
	programFolders map[string]bool
}

// New returns the view. It changes nothing on disk.
func New(spec Spec) (*View, error) {
	v := &View{
		Plan:           &sandbox.Plan{WasWritable: spec.Project.InAnyProject},
		Signing:        Signing{switches: map[string]gitconfig.Entry{}},
		spec:           spec,
		home:           spec.Project.UserHome,
		programFolders: map[string]bool{},
	}
	v.addSystem()
	v.addPrivateHome()
	// The writable folders come first, since no link in them may be followed.
	if err := v.addWritable(); err != nil {
		return nil, err
	}
	if err := v.addReadable(); err != nil {
		return nil, err
	}
	v.addNamedFolders()
	if spec.AddMore != nil {
		if err := spec.AddMore(v); err != nil {
			return nil, err
		}
	}
	v.addToolchains()
	v.addSettings()
	v.Plan.Add(sandbox.Entry{Path: spec.Binary, Access: sandbox.Read, Why: "Warden"})
	v.dropRepeats()
	v.hideWardensOwn()
	v.hideSockets()
	if err := v.addHidden(); err != nil {
		return nil, err
	}
	v.Plan.Add(v.HiddenWorktrees()...)
	return v, nil
}

func (v *View) addPrivateHome() {
	source := v.spec.Project.PrivateHome()
	v.Plan.Add(sandbox.Entry{Path: v.home, Access: sandbox.Write, Source: source, Why: "the project's own home"})
	_, _ = v.follow(v.getenv("HOME")) // The variable may lead there through a link.
}

// getenv returns a variable of the user's, or "".
func (v *View) getenv(name string) string {
	for _, entry := range v.spec.Env {
		if value, isIt := strings.CutPrefix(entry, name+"="); isIt {
			return value
		}
	}
	return ""
}

// locate returns the path that a variable holds, if it is absolute, and else the usual one within base.
func (v *View) locate(variable, base, usual string) string {
	if path := v.getenv(variable); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, usual)
}

func (v *View) configHome() string { return v.locate("XDG_CONFIG_HOME", v.home, ".config") }
func (v *View) dataHome() string   { return v.locate("XDG_DATA_HOME", v.home, ".local/share") }

// follow returns path without links, and gives the sandbox the same links, so that path leads there inside too.
func (v *View) follow(path string) (string, error) {
	var links []sandbox.Entry
	resolved, err := v.Plan.Resolve(path, func(link, target string) {
		links = append(links, sandbox.Entry{Path: link, Access: sandbox.Link, Target: target})
	})
	if err != nil {
		return "", err
	}
	for _, link := range links {
		v.addUnlessDecided(link)
	}
	return resolved, nil
}

// followExisting is follow for a path whose last parts need not exist.
func (v *View) followExisting(path string) (string, error) {
	if exists(path) || path == filepath.Dir(path) {
		return v.follow(path)
	}
	parent, err := v.followExisting(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// isDecided reports whether the host's own file is shown at path, or the path has an entry of its own.
func (v *View) isDecided(path string) bool {
	return v.Plan.Shows(path) || v.Plan.Covering(path).Path == path
}

func (v *View) addUnlessDecided(entry sandbox.Entry) {
	if !v.isDecided(entry.Path) {
		v.Plan.Add(entry)
	}
}

// Show lets the command read what path leads to, and reports whether it does. It shows no folder that holds the home,
// and none of Warden's own files.
func (v *View) Show(path, why string) bool {
	resolved, err := v.follow(path)
	if err != nil || sandbox.Within(resolved, v.home) || v.isWardensOwn(resolved) || isKernels(resolved) {
		return false
	}
	v.show(resolved, why)
	return v.Plan.Shows(resolved)
}

// ShowFile is Show for a path that must lead to a plain file.
func (v *View) ShowFile(path, why string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && v.Show(path, why)
}

// show lets the command read what is at path, if anything. A link is shown as a link, and is not followed.
func (v *View) show(path, why string) {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
	case info.Mode().Type() == os.ModeSymlink:
		if target, err := os.Readlink(path); err == nil {
			v.addUnlessDecided(sandbox.Entry{Path: path, Access: sandbox.Link, Target: target, Why: why})
		}
	case info.IsDir() || info.Mode().IsRegular():
		v.addUnlessDecided(sandbox.Entry{Path: path, Access: sandbox.Read, Why: why})
	}
}

// replace shows content in place of the file that path leads to, if the command could read that and not write it.
func (v *View) replace(path, content, why string) {
	resolved, err := v.Plan.Resolve(path, nil)
	if err == nil && v.Plan.Shows(resolved) && !v.Plan.IsWritable(resolved) && !isFolder(resolved) {
		v.Plan.Add(sandbox.Entry{Path: resolved, Access: sandbox.Generated, Content: []byte(content), Why: why})
	}
}

// dropRepeats removes the entries for what a folder around them has come to show anyway, since each slows the start.
func (v *View) dropRepeats() {
	showsOwn := func(entry sandbox.Entry) bool { return entry.Access == sandbox.Read && entry.Source == "" }
	for _, entry := range v.Plan.Entries() {
		if showsOwn(entry) && showsOwn(v.Plan.Around(entry)) {
			v.Plan.Drop(entry)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
