package view

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git"
)

// addWritable opens the project, and the folders of --write.
func (v *View) addWritable() error {
	root := v.spec.Project.Root
	if err := v.makeWritable(root, "the project"); err != nil {
		return err
	}
	// A linked worktree keeps its index, objects and refs in its repository's git folder.
	if common := git.CommonFolder(root); common != "" {
		if err := v.addRepository(common); err != nil {
			return err
		}
	}
	if own := git.SubmoduleFolder(root); own != "" {
		if err := v.makeWritable(own, "this submodule's repository"); err != nil {
			return err
		}
	}
	for _, given := range v.spec.Write {
		dir, err := v.followGiven("--write", given)
		if err != nil {
			return err
		}
		if err := v.makeWritable(dir, "--write"); err != nil {
			return err
		}
	}
	// A later folder may hold a link on the way to an earlier one.
	for _, given := range v.spec.Write {
		if _, err := v.followGiven("--write", given); err != nil {
			return err
		}
	}
	return nil
}

// addRepository opens the git folder of a linked worktree, but for the other worktrees that a bare one can hold.
func (v *View) addRepository(common string) error {
	others := slices.DeleteFunc(git.WorktreesInside(common), v.Plan.IsWritable)
	if err := v.makeWritable(common, "this worktree's repository"); err != nil {
		return err
	}
	for _, other := range others {
		v.Hide(other, "another worktree")
	}
	return nil
}

// HiddenWorktrees returns a stand-in for the .git file of each worktree that is out of sight, and has none in the plan.
// Without one git takes the worktree for deleted, and `git worktree prune` removes its index and HEAD.
func (v *View) HiddenWorktrees() []sandbox.Entry {
	var standIns []sandbox.Entry
	for _, dir := range v.Writable {
		for _, root := range slices.Concat(git.LinkedWorktrees(dir), git.LinkedWorktrees(filepath.Join(dir, ".git"))) {
			path := filepath.Join(root, ".git")
			if v.isDecided(path) {
				continue
			}
			standIns = append(standIns, sandbox.Entry{
				Path:    path,
				Access:  sandbox.Generated,
				Content: []byte("This worktree exists, but is outside Warden's sandbox.\n"),
				Why:     "keeps git from pruning that worktree",
			})
		}
	}
	return standIns
}

func (v *View) makeWritable(dir, why string) error {
	if !isFolder(dir) {
		return fmt.Errorf("%s is not a folder", dir)
	}
	for _, path := range append(v.private(), v.home, v.spec.Binary) {
		resolved, _ := filepath.EvalSymlinks(path)
		if sandbox.Within(dir, path) || sandbox.Within(dir, resolved) {
			return fmt.Errorf("%s would be writable, and it contains %s; "+
				"start in a project's own folder, and keep Warden out of it", dir, path)
		}
	}
	if v.isWardensOwn(dir) {
		return fmt.Errorf("%s is among Warden's own files, and cannot be writable", dir)
	}
	v.Plan.Add(sandbox.Entry{Path: dir, Access: sandbox.Write, Why: why})
	if !slices.Contains(v.Writable, dir) {
		v.Writable = append(v.Writable, dir)
	}
	return nil
}

func (v *View) isWardensOwn(path string) bool {
	return slices.ContainsFunc(v.private(), func(own string) bool {
		resolved, _ := filepath.EvalSymlinks(own)
		return sandbox.Within(resolved, path)
	})
}

// addReadable shows the paths of --read.
func (v *View) addReadable() error {
	for _, given := range v.spec.Read {
		path, err := v.followGiven("--read", given)
		if err != nil {
			return err
		}
		switch {
		case sandbox.Within(path, v.home):
			return fmt.Errorf("--read %s would show your whole home; name the folders that the command needs", given)
		case v.isWardensOwn(path):
			return fmt.Errorf("--read %s: it is among Warden's own files", given)
		case isKernels(path) || slices.Contains(scratchFolders, path):
			return fmt.Errorf("--read %s: the sandbox has its own", given)
		case !v.Plan.Shows(path):
			v.Plan.Add(sandbox.Entry{Path: path, Access: sandbox.Read, Why: "--read"})
			if isFolder(path) {
				v.Readable = append(v.Readable, path)
			}
		}
	}
	return nil
}

// addHidden takes the paths of --hide out of sight, whatever else would show them.
func (v *View) addHidden() error {
	for _, given := range v.spec.Hide {
		path, err := v.Plan.Resolve(given, nil)
		if err != nil {
			return explainPathError("--hide", given, err)
		}
		for _, needed := range []string{v.spec.Project.Folder, v.home, v.spec.Binary, sandbox.Dir} {
			if sandbox.Within(path, needed) {
				return fmt.Errorf("--hide %s would hide %s, which the run needs", given, needed)
			}
		}
		v.Hide(path, "--hide")
		v.Hide(filepath.Clean(given), "--hide") // A setting is seeded under its usual name, though that may be a link.
	}
	return nil
}

// Hide takes a path out of sight.
func (v *View) Hide(path, why string) {
	v.Plan.Remove(path)
	v.Writable = slices.DeleteFunc(v.Writable, func(dir string) bool { return sandbox.Within(path, dir) })
	if standIn := v.standInFor(path); standIn != "" && standIn != path {
		v.Plan.Remove(standIn)
		if v.Plan.Covering(standIn).Access == sandbox.Read {
			v.Plan.Add(sandbox.Entry{Path: standIn, Access: sandbox.Generated, Why: why})
		}
	}
	if resolved, _ := filepath.EvalSymlinks(path); resolved != path || !v.Plan.Shows(path) {
		return
	}
	around := v.Plan.Covering(path)
	v.Plan.Add(sandbox.Entry{Path: path, Why: why})
	if around.Access != sandbox.Write {
		return
	}
	// A folder with an entry of its own cannot be renamed, which would uncover the path for the next run.
	for dir := filepath.Dir(path); dir != around.Path; dir = filepath.Dir(dir) {
		v.Plan.Add(sandbox.Entry{Path: dir, Access: sandbox.Write})
	}
}

// followGiven follows a path that the user gave with flag.
func (v *View) followGiven(flag, given string) (string, error) {
	path, err := v.follow(given)
	if err != nil {
		return "", explainPathError(flag, given, err)
	}
	return path, nil
}

func explainPathError(flag, given string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s %s: there is no such file or folder", flag, given)
	case errors.Is(err, sandbox.ErrPlantedLink):
		return fmt.Errorf("%s %s: %w; give the path that it should lead to", flag, given, err)
	default:
		return fmt.Errorf("%s %s: %w", flag, given, err)
	}
}
