package guard

import (
	"errors"
	"fmt"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// Pending returns the changes that wait in a project, each with the host's file as it is now. After an error it still
// returns those that it could read.
func Pending(project sandbox.Project) ([]Proposal, error) {
	s := storeOf(project)
	all, err := s.kept()
	if len(all) > 0 {
		err = errors.Join(err, s.tidy())
	}
	var proposals []Proposal
	for _, kept := range all {
		proposals = append(proposals, s.propose(kept))
	}
	return proposals, err
}

// tidy removes the placeholders that a killed run has left.
func (s store) tidy() error {
	lock, err := s.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	return s.removePlaceholders()
}

func (s store) propose(kept Kept) Proposal {
	p := Proposal{Kept: kept, store: s}
	p.host, p.Obstacle = s.readHost(kept.Path, false)
	if p.Obstacle != nil {
		return p
	}
	if kept.IsStuck {
		p.Obstacle = errors.New("it cannot be told apart from what was hidden in the file")
		return p
	}
	p.IsMerged = !p.host.Equal(kept.Base)
	p.next, p.Obstacle = Merge(kept.Base, kept.Whole, p.host)
	return p
}

// Accept gives the host's file the change. It fails if either has changed since the proposal was made.
func (p Proposal) Accept() error {
	if p.Obstacle != nil {
		return p.Obstacle
	}
	if !p.store.isKept(p.ID) {
		return errSuperseded
	}
	err := p.store.writeHost(p.Path, p.Locked, p.host, p.next)
	if errors.Is(err, errBusy) {
		return fmt.Errorf("%w, so look again", err)
	}
	if err != nil {
		return err
	}
	return p.store.forget(p.ID)
}
