package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warden/warden/cmd/warden/internal/inside"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/bwrap"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// A review is one use of `warden review`.
type review struct {
	project         sandbox.Project
	accept, discard bool
}

func reviewCommand() *cobra.Command {
	var r review
	command := &cobra.Command{
		Use:     "review [PATH]...",
		Short:   "Look at the changes that a run kept in this project's sandbox, and accept or discard them",
		Example: "  warden review\n  warden review --accept .vscode/settings.json\n  warden review --discard",
		RunE:    func(_ *cobra.Command, paths []string) error { return r.run(paths) },
	}
	command.Flags().BoolVar(&r.accept, "accept", false, "accept the changes, and do not ask")
	command.Flags().BoolVar(&r.discard, "discard", false, "discard the changes, and do not ask")
	return command
}

func (r *review) run(paths []string) error {
	if r.accept && r.discard {
		return usagef("give --accept or --discard, not both")
	}
	if sandbox.IsInside() {
		return inside.ErrOnlyTools
	}
	folder, err := filepath.Abs(".")
	if err != nil {
		return err
	}
	r.project, err = sandbox.FindProject(folder)
	if err != nil {
		return err
	}
	proposals, faults := guard.Pending(r.project)
	proposals, err = r.choose(proposals, paths)
	if err != nil {
		return errors.Join(faults, err)
	}
	if len(proposals) == 0 {
		ui.Say("No change waits in " + r.project.Root + ".")
		return faults
	}
	for _, proposal := range proposals {
		if err := ui.Print(proposal.Text(r.project)); err != nil {
			return err // What was not shown is not answered.
		}
		if err := r.answer(proposal); err != nil {
			faults = errors.Join(faults, fmt.Errorf("%s stays as it is: %w", guard.Name(r.project, proposal.Path), err))
		}
	}
	if !r.accept && !r.discard && !r.canAsk() {
		ui.Say("To answer, run this on a terminal, or add --accept or --discard.")
	}
	return faults
}

// choose returns the proposals at or below paths, or all if there are no paths.
func (r *review) choose(proposals []guard.Proposal, paths []string) ([]guard.Proposal, error) {
	var wanted []string
	for _, given := range paths {
		path := filepath.Clean(given)
		if !filepath.IsAbs(path) {
			path = filepath.Join(r.project.Folder, path)
		}
		if !slices.ContainsFunc(proposals, func(p guard.Proposal) bool { return sandbox.Within(path, p.Path) }) {
			return nil, fmt.Errorf("no change waits at %s; `warden review` shows those that do", given)
		}
		wanted = append(wanted, path)
	}
	return slices.DeleteFunc(proposals, func(p guard.Proposal) bool {
		isBelow := func(path string) bool { return sandbox.Within(path, p.Path) }
		return len(wanted) > 0 && !slices.ContainsFunc(wanted, isBelow)
	}), nil
}

// canAsk is false if the change went elsewhere than to the person's terminal.
func (*review) canAsk() bool { return ui.Interactive() && ui.IsTerminal(os.Stdout) }

func (r *review) answer(proposal guard.Proposal) error {
	name := guard.Name(r.project, proposal.Path)
	asks := !r.accept && !r.discard && r.canAsk()
	switch {
	case r.accept || asks && proposal.Obstacle == nil && ui.Confirm("Accept this change?"):
		return report([]string{"Accepted the change to " + name + "."}, proposal.Accept())
	case r.discard || asks && ui.Confirm("Discard it? If not, it keeps waiting."):
		return report([]string{"Discarded the change to " + name + "."}, proposal.Discard())
	default:
		return nil
	}
}

func sandboxMountCommand() *cobra.Command {
	return &cobra.Command{
		Use:    bwrap.MountCommand,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return bwrap.ServeMounts() },
	}
}
