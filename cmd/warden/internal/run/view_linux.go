package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/cmd/warden/internal/sandbox/furnish"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
	"github.com/warden/warden/cmd/warden/internal/sandbox/view"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// planView decides which of the host's files the command sees.
func (s *sandboxed) planView() error {
	spec := view.Spec{
		Project:  s.project,
		Env:      os.Environ(),
		Program:  s.program(),
		Binary:   s.binary,
		Private:  s.wardensOwnFiles(),
		Read:     s.Read,
		Write:    s.Write,
		Hide:     s.Hide,
		AddMore:  s.planAgent,
		RouteGit: s.routeGitAddress,
	}
	var err error
	s.view, err = view.New(spec)
	if err != nil {
		return err
	}
	s.findings.warnings = append(s.findings.warnings, s.view.Warnings...)
	return nil
}

// keepNewWorktrees gives a stand-in to each worktree that the user adds beside the project, until stop is called.
func (s *sandboxed) keepNewWorktrees() (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
			}
			for _, standIn := range s.view.HiddenWorktrees() {
				_ = furnish.EmptyFile(s.view.Plan, standIn.Path) // The next turn tries again.
			}
		}
	}()
	return func() { close(done) }
}

// watchForStrays returns a function that tells the user what the command has made beside the project, as
// `git worktree add ../tree` does. That is in the private home, where the user would not look for it.
func (s *sandboxed) watchForStrays() (report func()) {
	parent := filepath.Dir(s.project.Root)
	around := s.view.Plan.Covering(parent)
	if !around.IsPrivateFolder() {
		return func() {}
	}
	private := around.Source + strings.TrimPrefix(parent, around.Path)
	before := repositoriesIn(private)
	return func() {
		for _, name := range repositoriesIn(private) {
			if !slices.Contains(before, name) {
				ui.Say(fmt.Sprintf("The command made %s, which only this project's runs see. It is kept in %s.",
					s.project.Short(filepath.Join(parent, name)), s.project.Short(filepath.Join(private, name))))
			}
		}
	}
}

// repositoriesIn returns the names of the repositories and worktrees in a folder that a run can write.
func repositoriesIn(dir string) []string {
	var names []string
	files, _ := nolink.ReadDir(dir)
	for _, file := range files {
		if !file.IsDir() {
			continue
		}
		// An empty file stands in for a worktree of the user's.
		info, err := os.Lstat(filepath.Join(dir, file.Name(), ".git"))
		if err == nil && (info.IsDir() || info.Size() > 0) {
			names = append(names, file.Name())
		}
	}
	return names
}

func (s *sandboxed) wardensOwnFiles() []string {
	files := []string{s.Home.Dir, approval.SocketDir(s.Home.Dir)}
	if keyFile, _ := s.Home.KeyFile(); keyFile != "" {
		files = append(files, keyFile)
	}
	return files
}
