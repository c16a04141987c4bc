package guard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// An origin is who has put a file on the host where no copy covered it.
//
// Linux does not say who made a file. The trap sees every call of the command's that can make one, but it learns the
// path from memory that the command can change meanwhile. So a file that the trap knows nothing of is the user's for
// sure only if the command was making no file at all.
type origin int

const (
	nobody origin = iota
	theUser
	// probablyTheUser means that the command was making other files. The file stays, and the user is told of it.
	probablyTheUser
	theCommand
)

// callTime is far longer than a call takes once the trap has let it go on.
const callTime = time.Second

// A claim is what the trap has seen the command make in a watched folder.
type claim int

const (
	madeIt claim = iota + 1
	// movedIt stands for all that is in a folder too.
	movedIt
)

// originOfArrival returns who has just put a new file at a place.
func (g *Guard) originOfArrival(p *place) origin {
	switch {
	case p.readOnly:
		return theUser
	case g.isBlind() && !p.wasMounted():
		return theCommand // Nothing tells the two apart. The user gets a file back by accepting it.
	case !g.isTrapped || isRecent(&g.lastCreation, callTime):
		return probablyTheUser
	default:
		return theUser
	}
}

// isBlind reports whether the command may just have made a file without the trap's learning which.
func (g *Guard) isBlind() bool {
	return !g.started.IsZero() && !g.isTrapped || isRecent(&g.lastBlindCreation, callTime)
}

// wasMounted reports whether the place had something that a copy was mounted on, and that the command could not move.
func (p *place) wasMounted() bool {
	for _, state := range p.Files {
		if state.Base.Exists && (p.Folder || !state.Base.IsLink()) {
			return true
		}
	}
	return false
}

func isRecent(moment *atomic.Pointer[time.Time], within time.Duration) bool {
	last := moment.Load()
	return last != nil && time.Since(*last) < within
}

// claimant returns theCommand if the trap has seen it make path, and else nobody.
func (g *Guard) claimant(path string) origin {
	if g.claims[path] != 0 {
		return theCommand
	}
	for folder := filepath.Dir(path); folder != "/"; folder = filepath.Dir(folder) {
		if g.claims[folder] == movedIt {
			return theCommand
		}
	}
	return nobody
}

// originOfFound returns who has made what a finder has just named.
func (g *Guard) originOfFound(rule Rule) origin {
	info := lookAt(rule.Path)
	if g.started.IsZero() || info == nil || !g.view.IsWritable(rule.Path) {
		return nobody
	}
	if g.claimant(rule.Path) == theCommand {
		return theCommand
	}
	if folder := lookAt(filepath.Dir(rule.Path)); rule.IsDormant && changedSince(folder, changeTime(info)) {
		info = folder // A new name in there may have woken it.
	}
	switch {
	case !changedSince(info, g.started):
		return theUser
	case !g.isTrapped || isRecent(&g.lastCreation, time.Since(changeTime(info))+callTime):
		return probablyTheUser
	default:
		return theUser
	}
}

func hasOtherNames(info fs.FileInfo) bool {
	return info != nil && statusIn(info).Nlink > 1
}

// isHeldElsewhere reports whether the plain file at path has another name, or is open.
func isHeldElsewhere(path string) bool {
	handle, err := openHandle(path)
	if err != nil {
		return false
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := reopen(handle, unix.O_RDONLY)
	if err != nil {
		return true
	}
	defer file.Close()
	return hasOtherNames(info) || lease(file, unix.F_WRLCK) != nil
}

// origin returns who has changed the host's file.
func (s *settling) origin() origin {
	switch {
	case s.place.arrival != nobody || s.started.IsZero():
		return s.place.arrival
	case s.place.wasOpen && s.place.Folder && !s.state().Base.Exists && s.isBlind():
		return theCommand
	case s.place.wasOpen && (!s.isTrapped || isRecent(&s.lastCreation, callTime)):
		return probablyTheUser
	case hasOtherNames(lookAt(s.path())):
		return probablyTheUser
	default:
		return theUser
	}
}

// examineArrival judges a host's file that the command may have made. If the command did, and the file is not
// harmless, it moves from the host into the copy.
func (s *settling) examineArrival() error {
	state := s.state()
	arrival := s.origin()
	if arrival == nobody || arrival == theUser {
		return nil
	}
	verdict, err := s.ruleFor(s.path()).Judge.Divide(Change{
		Path: s.path(), Base: state.Base, Shown: state.Base, Edited: s.host, Host: state.Base,
	})
	// What is harmless now must not stay within the command's reach. Settling makes it anew.
	isWithinReach := arrival == theCommand && isHeldElsewhere(s.path())
	if err == nil && len(verdict.Held) == 0 && !isWithinReach {
		return nil
	}
	if arrival == probablyTheUser {
		if !slices.Contains(s.report.Unclear, s.path()) {
			s.report.Unclear = append(s.report.Unclear, s.path())
		}
		return nil
	}
	// The copy is saved first, so that a kill loses nothing.
	if err := s.place.writeCopy(s.name, s.edited, s.host); err != nil {
		return err
	}
	s.edited = s.host
	if err := s.place.save(); err != nil {
		return err
	}
	// The file is removed rather than rewritten, since the command may have another link to it.
	if err := removeFile(s.path(), s.host); err != nil {
		return err
	}
	s.host = state.Base
	if err := replaceFile(s.path(), Version{}, state.Base); err != nil {
		return err
	}
	if s.isOver {
		return nil
	}
	return s.addMountpoint(s.place)
}
