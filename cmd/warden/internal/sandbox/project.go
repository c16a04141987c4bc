package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// A Project is where a run works, and what Warden keeps for it between runs. No path in it has a link.
type Project struct {
	// Folder is where the command starts.
	Folder string
	// Root is the repository that Folder is in, or else Folder.
	Root string
	// UserHome is the user's real home.
	UserHome string
	// State is Warden's folder for this project. It may not exist yet. The command reaches only PrivateHome and the
	// copies of guarded files in there.
	State string
}

// PrivateHome is the folder that the command finds in place of the user's home.
func (p Project) PrivateHome() string { return filepath.Join(p.State, "home") }

// FoldersAbove returns the folders that Root is in, up to the user's home if it is among them.
func (p Project) FoldersAbove() []string {
	var folders []string
	for dir := p.Root; dir != p.UserHome && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		folders = append(folders, dir)
	}
	return folders
}

// Short writes a path in the user's home with a tilde.
func (p Project) Short(path string) string {
	if name, err := filepath.Rel(p.UserHome, path); err == nil && Within(p.UserHome, path) {
		return filepath.Join("~", name)
	}
	return path
}

// FindProject returns the project that folder is in. It changes nothing on disk.
func FindProject(folder string) (Project, error) {
	userHome, err := os.UserHomeDir()
	if err != nil {
		return Project{}, err
	}
	var project Project
	project.UserHome, err = filepath.EvalSymlinks(userHome)
	if err != nil {
		return Project{}, fmt.Errorf("your home folder cannot be read: %w", err)
	}
	project.Folder, err = filepath.EvalSymlinks(folder)
	if err != nil {
		return Project{}, err
	}
	project.Root = findRoot(project.Folder, project.UserHome)
	project.State = filepath.Join(StateFolder(project.UserHome), stateName(project.Root))
	return project, nil
}

// stateName names a project's State so that a person can find it, and no two projects share one.
func stateName(root string) string {
	digest := sha256.Sum256([]byte(root))
	return fmt.Sprintf("%.40s-%x", filepath.Base(root), digest[:8])
}

// InAnyProject reports whether path lies in a project in which a run has been made, or in Warden's state for one.
func (p Project) InAnyProject(path string) bool {
	allStates := filepath.Dir(p.State)
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(allStates, stateName(dir))); err == nil {
			return true
		}
	}
	return Within(allStates, path)
}

// StateFolder returns the folder that holds the State of all projects.
func StateFolder(userHome string) string {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		base = filepath.Join(userHome, ".local", "state")
	}
	return resolveExisting(filepath.Join(base, "warden", "projects"))
}

// resolveExisting resolves the links in as much of path as exists.
func resolveExisting(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(resolveExisting(parent), filepath.Base(path))
}

// findRoot stops below the home, which may be a repository of dotfiles.
func findRoot(folder, userHome string) string {
	for dir := folder; !Within(dir, userHome) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return folder
}
