package run

import (
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/hostruns"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// planGuard finds what must be guarded.
func (s *sandboxed) planGuard() error {
	var err error
	s.guard, err = guard.New(s.project, s.finders())
	if err != nil {
		return err
	}
	for _, rule := range s.guard.Existing() {
		s.findings.guarded = append(s.findings.guarded, guardedPath{rule.Path, rule.Why})
	}
	return nil
}

// finders returns all that say what is guarded.
func (s *sandboxed) finders() []guard.Finder {
	// This judges what editors, agents and Warden would run.
	judge := s.git.history.Judge()
	folders := append(slices.Clone(s.view.Writable), s.project.Folder)
	return append(s.agentFinders(),
		hostruns.Finder{Folders: folders, Programs: s.wardensPrograms(), Judge: judge},
		s.git.finder,
		s.masks,
		s.readMasks,
	)
}

// wardensPrograms returns the words of the commands that Warden itself runs on the host. Any of them may name a file.
func (s *sandboxed) wardensPrograms() []string {
	words := slices.Clone(s.Policy.Settings().Approval.Command)
	for _, secret := range s.Policy.Secrets("") {
		words = append(words, secret.Command...)
	}
	return words
}

// startGuard makes the private copies, before there is a sandbox.
func (s *sandboxed) startGuard() error {
	warnings, err := s.guard.Start(s.view.Plan)
	ui.Say(warnings...)
	return err
}

// finishGuard settles the command's changes, once nothing runs in the sandbox any more.
func (s *sandboxed) finishGuard() {
	report := s.guard.Finish()
	for _, fault := range report.Faults {
		ui.Warn(fault)
	}
	ui.Say(report.Message(s.project)...)
}
