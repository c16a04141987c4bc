package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/mask"
	"github.com/warden/warden/cmd/warden/internal/sandbox/view"
)

// Spec is what a State is planned from.
type Spec struct {
	Project sandbox.Project
	// View has the writable folders already.
	View   *view.View
	Getenv func(name string) string
	// Masker passes the agent's ModelKeys.
	Masker mask.Masker
	// Hide are the host's paths of which the agent gets nothing.
	Hide []string
}

// A State is the agent's state folder for one project, and how it stands to the host's.
type State struct {
	// Env are the variables to set for the command, as NAME=value.
	Env []string
	// ModelKeys are the variables that the user's settings name for the model's key.
	ModelKeys []string
	// Given are the host's files whose settings or login the agent gets.
	Given []string
	// Warnings are sentences for the user, about what the agent does not get.
	Warnings []string

	agent   Agent
	project sandbox.Project
	view    *view.View
	masker  mask.Masker
	hide    []string
	// host is the host's state folder, and inside is where the command finds its own.
	host, inside string
	// hostBeside is the host's file that the agent's beside names.
	hostBeside string
	// kept holds the agent's own folder, and the records about it.
	kept string
	// settings has what is shown of each file of settings, and loginFiles each login's file on the host, by name.
	settings   map[string]leaves
	loginFiles map[string]string
	rules      []guard.Rule

	// own is the agent's own folder. It is open from Start until the run ends.
	own *os.Root
}

// Plan adds the agent's state folder to the view. It changes nothing on disk.
func (a Agent) Plan(spec Spec) (*State, error) {
	s := &State{
		agent:      a,
		project:    spec.Project,
		view:       spec.View,
		masker:     spec.Masker,
		settings:   map[string]leaves{},
		loginFiles: map[string]string{},
	}
	for _, path := range spec.Hide {
		resolved, _ := s.resolve(path)
		s.hide = append(s.hide, path, resolved)
	}
	home, err := s.planFolder(spec.Getenv(a.variable))
	if err != nil {
		return nil, fmt.Errorf("%s cannot have its state folder: %w", a.Name, err)
	}
	s.planSettings()
	s.planLogins()
	s.planCopies()
	for _, name := range s.glob(a.shown...) {
		s.show(s.hostPath(name), filepath.Join(s.inside, name))
	}
	for _, name := range a.shownInHome {
		path := filepath.Join(home, name)
		s.show(path, path)
	}
	s.planInstructions()
	s.planMasks()
	return s, nil
}

// planFolder finds the host's state folder from the variable's value, and puts the agent's own in its place. It
// returns the folder that the agent takes for the home.
func (s *State) planFolder(value string) (home string, err error) {
	home = s.project.UserHome
	usual := filepath.Join(home, s.agent.folder)
	given := usual
	if value != "" {
		given = filepath.Clean(value)
		if !filepath.IsAbs(value) {
			given = filepath.Join(s.project.Folder, value)
		}
		if s.agent.variableNamesHome {
			home = given
			given = filepath.Join(home, s.agent.folder)
		}
	}
	s.host, err = s.resolve(given)
	if err != nil {
		return "", err
	}
	s.hostBeside = filepath.Join(s.host, s.agent.beside)
	if value == "" {
		s.hostBeside = filepath.Join(home, s.agent.beside)
	}
	s.inside = s.placeFor(given, usual)
	for _, path := range []string{s.host, s.inside} {
		if s.view.Plan.Covering(path).Path == path && s.view.Plan.IsWritable(path) {
			return "", fmt.Errorf("%s would be writable, and it runs what is in there outside the sandbox too; "+
				"work in another folder", path)
		}
	}
	if s.view.Plan.IsWritable(s.host) {
		s.protect()
	}

	// Each folder of the host's may be another account's.
	s.kept = filepath.Join(s.project.State, "agents", s.agent.program+"-"+digest(s.host)[:8])
	why := "the project's own state of " + s.agent.Name
	s.view.Plan.Add(sandbox.Entry{Path: s.inside, Access: sandbox.Write, Source: s.ownPath("."), Why: why})
	s.planEnv()
	return home, nil
}

// placeFor returns where the command finds the state folder. That is where the host has it, so that the paths in the
// settings hold, unless no folder can be put there.
func (s *State) placeFor(given, usual string) string {
	parent, _ := s.resolve(filepath.Dir(given)) // The whole path has resolved.
	path := filepath.Join(parent, filepath.Base(given))
	plan := s.view.Plan
	info, err := os.Lstat(path)
	isFolder := err == nil && info.IsDir()
	if sandbox.Within(path, s.project.UserHome) || plan.IsWritable(path) || plan.Shows(parent) && !isFolder {
		return usual
	}
	return path
}

// protect keeps the command from changing a state folder of the host's that lies within a writable folder.
func (s *State) protect() {
	if _, err := os.Lstat(s.host); err != nil {
		s.guard(s.host, true)
		return
	}
	s.view.Plan.Add(sandbox.Entry{Path: s.host, Access: sandbox.Read, Why: s.whyGuarded()})
}

// planEnv always sets the variable, since the file beside the folder is then within it, and so the agent's alone.
func (s *State) planEnv() {
	value := s.inside
	if s.agent.variableNamesHome {
		value = filepath.Dir(value)
	}
	s.Env = append([]string{s.agent.variable + "=" + value}, s.agent.env...)
	if s.agent.beside != "" {
		path := filepath.Join(s.project.UserHome, s.agent.beside)
		target := filepath.Join(s.inside, s.agent.beside)
		s.view.Plan.Add(sandbox.Entry{Path: path, Access: sandbox.Link, Target: target})
	}
}

// locate returns a host's path without links, or "" if the user hides it. It notes one that must be guarded.
func (s *State) locate(path string) (string, error) {
	resolved, err := s.resolve(path)
	if err != nil {
		return "", err
	}
	if s.isHidden(path) || s.isHidden(resolved) {
		return "", nil
	}
	if s.view.Plan.Shows(resolved) && s.view.Plan.Covering(resolved).Access == sandbox.Write {
		info, err := os.Lstat(resolved)
		s.guard(resolved, err == nil && info.IsDir())
	}
	return resolved, nil
}

// guard holds each change to something that the host's agent takes from a writable folder, such as the user's dotfiles.
func (s *State) guard(path string, isFolder bool) {
	rule := guard.Rule{Path: path, Folder: isFolder, Why: s.whyGuarded(), Judge: guard.Hold{}}
	s.rules = append(s.rules, rule)
}

func (s *State) whyGuarded() string { return s.agent.Name + " uses it outside the sandbox" }

// Find implements guard.Finder.
func (s *State) Find() (guard.Found, error) { return guard.Found{Rules: s.rules}, nil }

// Appeared implements guard.Finder.
func (*State) Appeared(string) guard.Found { return guard.Found{} }

// resolve returns a host's path without links. Its last parts need not exist.
func (s *State) resolve(path string) (string, error) {
	resolved, err := s.view.Plan.Resolve(path, nil)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	parent, err := s.resolve(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	return filepath.Join(parent, filepath.Base(path)), nil
}

// glob returns the names in the host's state folder that match a pattern.
func (s *State) glob(patterns ...string) []string {
	var names []string
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(s.host), pattern) // It fails only for a faulty pattern.
		names = append(names, matches...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *State) isHidden(path string) bool {
	return slices.ContainsFunc(s.hide, func(hidden string) bool { return sandbox.Within(hidden, path) })
}

func (s *State) warn(path string, err error) {
	s.Warnings = append(s.Warnings, fmt.Sprintf("%s does not get %s: %v.", s.agent.Name, path, err))
}

func (s *State) hostPath(name string) string {
	if name == s.agent.beside {
		return s.hostBeside
	}
	return filepath.Join(s.host, name)
}

func (s *State) ownPath(name string) string    { return filepath.Join(s.kept, "state", name) }
func (s *State) recordPath(name string) string { return filepath.Join(s.kept, name+".json") }
