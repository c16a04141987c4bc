package run

import (
	"fmt"
	"path/filepath"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git"
	"github.com/warden/warden/cmd/warden/internal/sandbox/tree"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// repositories is what a run knows of git in the folders that it can write.
type repositories struct {
	history *git.History
	finder  *git.Finder
}

// planGit starts the walk through the writable folders, in which the guard's finders look.
func (s *sandboxed) planGit() error {
	s.tree = tree.Start(filepath.Join(s.project.State, "folders"), s.view.Writable...)
	s.git.history = git.NewHistory(s.project)
	s.git.finder = git.NewFinder(s.project, s.view.Writable, s.tree)
	return nil
}

// beginHistory notes which commits there are before the command starts. The guard must have been planned.
func (s *sandboxed) beginHistory() error {
	if err := s.git.history.Begin(s.view.Writable, s.git.finder.Repositories()); err != nil {
		return fmt.Errorf("cannot note which commits are yours: %w", err)
	}
	return nil
}

// endHistory notes which commits have arrived during the run, and where. The guard must have finished.
func (s *sandboxed) endHistory() {
	if err := s.git.history.End(s.git.finder.Repositories()); err != nil {
		ui.Warn(fmt.Errorf("cannot note which commits are this run's, so those until the next run count too: %w", err))
	}
	if err := s.git.finder.Remember(); err != nil {
		ui.Warn(fmt.Errorf("cannot note where the project's repositories are: %w", err))
	}
	_ = s.tree.Save() // If this fails, the next run reads each folder.
}
