package run

import (
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/hostruns"
	"github.com/warden/warden/cmd/warden/internal/sandbox/sweep"
	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// guarding is the state of a run's guard.
type guarding struct {
	sweep func() []string
}

// planGuard finds what must be guarded.
func (s *sandboxed) planGuard() error {
	state := s.agent.StateFolder(s.project.UserHome)
	s.guard.sweep = sweep.Protect(s.view.Plan, s.view.Writable, s.wardensPrograms(), state, s.agent.Runs)
	return nil
}

// finders returns all that say what is guarded.
func (s *sandboxed) finders() []guard.Finder {
	// This judges what editors, agents and Warden would run.
	judge := s.git.history.Judge()
	folders := append(slices.Clone(s.view.Writable), s.project.Folder)
	return []guard.Finder{
		hostruns.Finder{Folders: folders, Programs: s.wardensPrograms(), Judge: judge},
		s.git.finder,
	}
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
func (*sandboxed) startGuard() error { return nil }

// attachGuard watches over the sandbox, and returns the handlers that it needs.
func (*sandboxed) attachGuard() ([]trap.Handler, error) { return nil, nil }

// finishGuard settles the command's changes, once nothing runs in the sandbox any more.
func (s *sandboxed) finishGuard() { ui.Say(s.guard.sweep()...) }
