package guard

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

var (
	// errNotOurs means that the kernel should carry out the call. So does errUnknownTarget, but the call may
	// then make a guarded file on the host.
	errNotOurs       = errors.New("the call does not concern a copy")
	errUnknownTarget = errors.New("what the call will make is not known")
	errAnswered      = errors.New("the call has been answered")
)

// Handler returns the trap's handler. A mounted file can be neither renamed nor removed, so the handler does that in
// place. It also covers a guarded file at the moment that the command creates it.
func (g *Guard) Handler() trap.Handler { return trap.Handler{Rules: trapRules(), Handle: g.handle} }

// handle never waits. A signal can interrupt a call until the host has taken it, so none may queue up behind another.
func (g *Guard) handle(call *trap.Call) {
	if _, namesFile := signatures[call.Number]; !namesFile {
		go g.noteNestedSandbox(call)
		return
	}
	r, err := decode(call)
	switch {
	case err != nil || r.hasOwnRoot:
		g.letGoBlindly(&r)
	case g.mayConcern(&r):
		go g.answer(&r)
	default:
		g.letGo(&r)
	}
}

func (g *Guard) letGo(r *request) {
	if r.creates() && r.to.path != os.DevNull {
		g.lastCreation.Store(new(time.Now()))
	}
	r.Continue()
}

// letGoBlindly is for a call that may make a guarded file, for all that the trap can tell.
func (g *Guard) letGoBlindly(r *request) {
	if r.creates() && r.IsWaiting() {
		g.lastBlindCreation.Store(new(time.Now()))
	}
	g.letGo(r)
}

func (g *Guard) noteNestedSandbox(call *trap.Call) {
	defer call.Continue()
	if call.Number != unix.SYS_LANDLOCK_RESTRICT_SELF {
		g.startMounter() // Only then does the nested sandbox get the mounts that are made later.
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.landlocked[processOf(call.Thread)] = struct{}{}
}

// mayConcern says quickly whether a call may be about a name in a watched folder.
func (g *Guard) mayConcern(r *request) bool {
	if r.verb == opening && (!r.creates() || r.to.path == os.DevNull) {
		return false
	}
	if r.createsDotName() {
		return true
	}
	target, isPlain := r.glance(r.to, r.followsLink())
	var source identity
	if isPlain && r.verb == renaming {
		source, isPlain = r.glance(r.from, false)
	}
	if !isPlain || !g.mu.TryLock() {
		return true
	}
	defer g.mu.Unlock()
	// An event that has not been read may be for a new folder that is to be watched.
	return g.watcher.hasEvents() || g.paths[target] != "" || g.paths[source] != ""
}

func (g *Guard) answer(r *request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	err := g.carryOut(r)
	switch {
	case errors.Is(err, errNotOurs):
		g.letGo(r)
	case errors.Is(err, errUnknownTarget):
		g.letGoBlindly(r)
	case errors.Is(err, errBusy):
		r.Return(unix.EBUSY)
	case !errors.Is(err, errAnswered):
		r.Return(err)
	}
}

func (g *Guard) carryOut(r *request) error {
	if !g.isRunning {
		return errNotOurs
	}
	g.catchUp()
	a := action{Guard: g, request: r}
	var err error
	a.target, err = g.locate(r, r.to, r.followsLink())
	if err != nil {
		if _, isPlain := r.glance(r.to, r.followsLink()); isPlain || errors.Is(err, errNamesNoFile) {
			return errNotOurs
		}
		return errUnknownTarget // It may lead through /proc, whose links only the caller can follow.
	}
	defer a.target.close()
	// A finder would walk through a folder that exists, and installers make the same folder again for each file.
	isNew := r.creates() && a.target.isFree()
	if isNew && r.createsDotName() {
		g.askAllFinders(&a.target)
	}
	if r.verb == renaming || r.verb == linking {
		// The call then fails by itself, unless it links a file by its descriptor.
		a.source, _ = g.locate(r, r.from, r.verb == linking && r.flags&unix.AT_SYMLINK_FOLLOW != 0)
		defer a.source.close()
	}
	if a.target.path == "" && a.source.path == "" || !r.IsWaiting() {
		return errNotOurs
	}
	if isNew && a.target.path != "" {
		g.askFinders(a.target.path)
		g.applyRules()
	}
	g.settleAll() // The caller then finds each file as it should be by now.
	err = a.run()
	if errors.Is(err, errNotOurs) && isNew {
		a.claimTarget()
	}
	return err
}

// askAllFinders tells the finders of a name that the command is about to make, in whichever of the host's folders. So
// a repository is guarded from its first moment, although no watch has led there.
func (g *Guard) askAllFinders(s *spot) {
	folder, err := os.Readlink(procPath(s.folder))
	if err != nil || !g.view.Shows(folder) {
		return
	}
	if info, err := s.folder.Stat(); err != nil || identify(info) != identify(lookAt(folder)) {
		return
	}
	for i, finder := range g.finders {
		g.take(i, finder.Appeared(filepath.Join(folder, s.name)))
	}
	g.applyRules()
	s.path = g.pathOf(*s)
}
