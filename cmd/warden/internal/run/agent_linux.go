package run

import (
	"os"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/agent"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/view"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// planAgent gives the launched agent, if there is one, its state folder in the view.
func (s *sandboxed) planAgent(v *view.View) error {
	if s.agent.Name == "" {
		return nil
	}
	masker := s.masker
	masker.Pass = slices.Concat(masker.Pass, s.agent.ModelKeys)
	var err error
	s.agentState, err = s.agent.Plan(agent.Spec{
		Project: s.project,
		View:    v,
		Getenv:  os.Getenv,
		Masker:  masker,
		Hide:    s.Hide,
	})
	if err != nil {
		return err
	}
	s.agent.ModelKeys = slices.Concat(s.agent.ModelKeys, s.agentState.ModelKeys)
	s.findings.agentFiles = s.agentState.Given
	s.findings.warnings = append(s.findings.warnings, s.agentState.Warnings...)
	return nil
}

// planAgentEnv leads the agent to its state folder.
func (s *sandboxed) planAgentEnv() error {
	if s.agentState == nil {
		return nil
	}
	for _, entry := range s.agentState.Env {
		name, value, _ := strings.Cut(entry, "=")
		s.env = with(s.env, value, name)
	}
	return nil
}

func (s *sandboxed) agentFinders() []guard.Finder {
	if s.agentState == nil {
		return nil
	}
	return []guard.Finder{s.agentState}
}

// startAgent fills the agent's state folder. Call finish once nothing runs in the sandbox any more.
func (s *sandboxed) startAgent() (finish func(), err error) {
	if s.agentState == nil {
		return func() {}, nil
	}
	return s.agentState.Start(func(sentence string) { ui.Say(sentence) })
}
