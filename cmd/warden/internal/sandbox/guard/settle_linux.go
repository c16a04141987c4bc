package guard

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// patience is how long a last settling waits for another program to let go of a file.
const patience = 300 * time.Millisecond

// settleAllForGood settles each place, and those that this calls for in turn.
func (g *Guard) settleAllForGood() {
	g.applyRules()
	for _, p := range g.places {
		g.unsettled[p] = struct{}{}
	}
	for len(g.unsettled) > 0 {
		for p := range maps.Clone(g.unsettled) {
			delete(g.unsettled, p)
			g.settleForGood(p)
		}
		g.applyRules()
	}
}

// settleForGood settles a place when there will be no later try. What cannot be written is then kept.
func (g *Guard) settleForGood(p *place) {
	deadline := time.Now().Add(patience)
	err := g.settle(p, false)
	for errors.Is(err, errBusy) && time.Now().Before(deadline) {
		time.Sleep(settleDelay)
		err = g.settle(p, false)
	}
	if err != nil {
		err = g.settle(p, true)
	}
	if err != nil {
		g.leaveAside(p, err)
		return
	}
	g.tidyMountpoint(p)
}

// settle brings the command's harmless changes to the host, and the user's changes to the copy. It keeps the rest.
// Unless isLast is set, it fails with errBusy if a later try would do better.
func (g *Guard) settle(p *place, isLast bool) error {
	hosts, err := g.readHost(p, worthReading)
	if err != nil {
		return err
	}
	copies, err := g.readCopy(p)
	if err != nil {
		return err
	}
	g.followLinks(p, hosts)
	var faults []error
	for _, name := range namesToSettle(p, hosts, copies) {
		s := settling{Guard: g, place: p, name: name, host: hosts[name], edited: copies[name], isLast: isLast}
		faults = append(faults, s.run())
	}
	err = errors.Join(faults...)
	if err == nil {
		p.wasOpen = p.wasOpen || p.arrival == theCommand
		p.arrival = nobody
	}
	return errors.Join(err, p.save())
}

// namesToSettle returns the removed files first, since a folder may have taken the name of one.
func namesToSettle(p *place, hosts, copies map[string]Version) []string {
	names := slices.Concat(
		slices.Collect(maps.Keys(p.Files)), slices.Collect(maps.Keys(hosts)), slices.Collect(maps.Keys(copies)),
	)
	slices.Sort(names)
	var removed, others []string
	for _, name := range slices.Compact(names) {
		switch {
		case p.Folder && name == "":
		case p.Files[name] != nil && (!hosts[name].Exists || !copies[name].Exists):
			removed = append(removed, name)
		default:
			others = append(others, name)
		}
	}
	return append(removed, others...)
}

// A settling is that of one file.
type settling struct {
	*Guard
	place *place
	name  string
	// host and edited are the host's file and the copy, as they are now.
	host, edited Version
	isLast       bool
}

func (s *settling) path() string      { return filepath.Join(s.place.Path, s.name) }
func (s *settling) state() *fileState { return s.place.file(s.name) }

func (s *settling) run() error {
	state := s.state()
	if s.host.Exists && !s.host.Equal(state.Base) {
		if err := s.examineArrival(); err != nil {
			return err
		}
	}
	if s.host.Exists && !s.host.Equal(state.Base) && s.place.arrival != theCommand {
		s.place.isUsers = true
		// The file may now name further ones, as a setting does that moves the hooks.
		s.mustFind = s.mustFind || s.isRunning
	}
	isAsJudged := state.Kept != "" && s.edited.Equal(state.Judged)
	switch {
	case isAsJudged && !s.store.isKept(state.Kept): // The user has answered.
		return s.follow()
	case isAsJudged && state.isFresh && !s.isOver && s.host.Equal(state.Base):
		return nil
	case !s.edited.Equal(state.Shown) && !s.place.readOnly:
		return s.divide()
	case s.place.isRemoved && state.Base.Exists && !state.Shown.Exists:
		// A file that was not shown goes with its folder.
		return s.divide()
	case state.Kept != "" || !s.host.Equal(state.Base):
		return s.follow()
	default:
		return nil
	}
}

// show returns what the command sees in place of a version of the host's. After an error, that is an empty file.
func (s *settling) show(host Version) (Version, error) {
	if !host.Exists || host.IsLink() || host.Equal(s.moved[s.path()]) {
		return host, nil
	}
	shown, err := s.ruleFor(s.path()).Judge.Show(s.path(), host)
	if err != nil {
		return Version{Exists: true, Mode: host.Mode}, err
	}
	return shown, nil
}

// follow makes the copy show the host's file, and nothing of the command's.
func (s *settling) follow() error {
	shown, _ := s.show(s.host) // The empty file will do.
	if err := s.writeCopy(shown); err != nil {
		return err
	}
	return s.agree(s.host, shown)
}

// writeCopy is needed even when the run is over. If the place is settled once more, after an error or a kill, a copy
// that lacks the user's change would look as if the command had undone it.
func (s *settling) writeCopy(next Version) error {
	// A writer that has read the copy would undo this, and that would look like the command's change.
	if s.isRunning && s.ruleFor(s.path()).Locked && lookAt(s.path()+lockSuffix) != nil {
		return errBusy
	}
	if err := s.place.writeCopy(s.name, s.edited, next); err != nil {
		return err
	}
	s.edited = next
	return nil
}

// agree notes that the copy, as shown, holds nothing that the host's base lacks.
func (s *settling) agree(base, shown Version) error {
	state := s.state()
	id := state.Kept
	*state = fileState{Base: base, Shown: shown}
	s.place.isUnsaved = true
	return s.store.forget(id)
}

func (s *settling) divide() error {
	state := s.state()
	rule := s.ruleFor(s.path())
	verdict, err := rule.Judge.Divide(Change{
		Path: s.path(), Base: state.Base, Shown: state.Shown, Edited: s.edited, Host: s.host,
	})
	if err != nil {
		return s.keepWhole(rule, err.Error())
	}
	err = s.writeHost(rule, verdict.Harmless)
	if errors.Is(err, errBusy) && !s.isLast {
		return err
	}
	if err != nil {
		return s.keepWhole(rule, fmt.Sprint("could not be saved: ", err))
	}
	if !s.host.Equal(state.Base) {
		// The copy takes in the user's change. If that fails, the same change is divided again later.
		next, err := s.show(verdict.Whole)
		if err != nil {
			return s.keepWhole(rule, err.Error())
		}
		if err := s.writeCopy(next); err != nil {
			return err
		}
		s.edited = next
	}
	if len(verdict.Held) == 0 {
		return s.agree(verdict.Harmless, s.edited)
	}
	if !verdict.Harmless.Equal(state.Base) {
		state.Base = verdict.Harmless
		state.Shown, _ = s.show(verdict.Harmless) // The empty file will do.
	}
	return s.keep(rule, Kept{Held: verdict.Held, Whole: verdict.Whole})
}

func (s *settling) writeHost(rule Rule, next Version) error {
	if err := s.store.writeHost(s.path(), rule.Locked, s.host, next); err != nil {
		return err
	}
	if s.place.Folder && s.host.Exists && !next.Exists {
		pruneFolders(s.place.Path, s.name)
	}
	if !s.place.Folder && next.Exists && !next.Equal(s.host) {
		s.askFinders(s.path(), theCommand) // The file may now name further ones, as a .git file does.
	}
	return nil
}

// keepWhole keeps a change that has no verdict. Where Shown hides something of Base, that must not be lost, so the
// change is merged as if the user had put it back.
func (s *settling) keepWhole(rule Rule, reason string) error {
	whole, err := Merge(s.state().Shown, s.edited, s.state().Base)
	if err := s.keep(rule, Kept{Held: []string{reason}, Whole: whole, IsStuck: err != nil}); err != nil {
		return err
	}
	s.state().isFresh = false
	return nil
}

func (s *settling) keep(rule Rule, kept Kept) error {
	state := s.state()
	kept.ID = state.Kept
	if state.Kept == "" || !s.edited.Equal(state.Judged) {
		kept.ID = rand.Text()
	}
	if _, isOwn := s.ownKept[state.Kept]; isOwn || kept.ID != state.Kept {
		s.ownKept[kept.ID] = struct{}{}
	}
	kept.Time = time.Now()
	kept.Path = s.path()
	kept.Locked = rule.Locked
	kept.Why = rule.Why
	kept.Base = state.Base
	kept.Shown = state.Shown
	kept.Edited = s.edited
	if err := save(s.store.keptPath(kept.ID), kept); err != nil {
		return err
	}
	replaced := state.Kept
	state.Kept = kept.ID
	state.Judged = s.edited
	state.isFresh = true
	s.place.isUnsaved = true
	if replaced == kept.ID {
		return nil
	}
	return s.store.forget(replaced)
}

// resume puts a change that still waits into a new copy, so that the command finds its work as it left it.
func (p *place) resume(kept Kept) error {
	name := strings.TrimPrefix(strings.TrimPrefix(kept.Path, p.Path), "/")
	state := p.file(name)
	if err := p.writeCopy(name, state.Judged, kept.Edited); err != nil {
		return err
	}
	*state = fileState{Base: kept.Base, Shown: kept.Shown, Kept: kept.ID, Judged: kept.Edited}
	return nil
}
