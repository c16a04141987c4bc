package guard

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

var (
	// errNotOurs means that the kernel should carry out the call. So does errUnknownTarget, but the call may
	// then make a guarded file on the host.
	errNotOurs       = errors.New("the call does not concern a copy")
	errUnknownTarget = errors.New("what the call will make is not known")
	errLockTaken     = fmt.Errorf("another program has the lock: %w", unix.EEXIST)
	errAnswered      = errors.New("the call has been answered")
)

// Handler returns the trap's handler. A mounted file can be neither renamed nor removed, so the handler does that in
// place. It also covers a guarded file at the moment that the command creates it.
func (g *Guard) Handler() trap.Handler { return trap.Handler{Rules: trapRules(), Handle: g.handle} }

// handle never waits. A signal can interrupt a call until the host has taken it, so none may queue up behind another.
func (g *Guard) handle(call *trap.Call) {
	if call.Number == unix.SYS_MOUNT {
		keepReceivingMounts(call)
		return
	}
	if _, namesFile := signatures[call.Number]; !namesFile {
		go g.noteNestedSandbox(call)
		return
	}
	r, err := decode(call)
	r.namespace = g.mounter.Namespace
	r.staysWithWarden = r.takesName() && r.isNested()
	switch {
	case err != nil && r.staysWithWarden:
		r.Return(err)
	case err != nil || r.hasOwnRoot:
		g.letGoBlindly(&r)
	case r.staysWithWarden || g.mayConcern(&r):
		go g.answer(&r)
	default:
		g.letGo(&r)
	}
}

func (g *Guard) letGo(r *request) {
	g.noteCreation(r)
	r.Continue()
}

func (g *Guard) noteCreation(r *request) {
	if r.creates() && r.to.path != os.DevNull {
		g.lastCreation.Store(new(time.Now()))
	}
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
	deadline := time.Now().Add(patience)
	err := g.carryOut(r)
	// Git does not wait for a lock, and this one may only be held by another run that is settling.
	for errors.Is(err, errLockTaken) && time.Now().Before(deadline) {
		time.Sleep(pause)
		err = g.carryOut(r)
	}
	isForKernel := errors.Is(err, errNotOurs) || errors.Is(err, errUnknownTarget)
	switch {
	case isForKernel && r.staysWithWarden:
		r.Return(unix.EACCES)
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
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isRunning {
		return errNotOurs
	}
	g.catchUp()
	a := action{Guard: g, request: r}
	var err error
	a.target, err = g.locate(r, r.to, r.followsLink())
	if err != nil {
		return r.afterFailedLookup(err)
	}
	defer a.target.close()
	if r.verb == renaming || r.verb == linking {
		a.source, err = g.locate(r, r.from, r.verb == linking && r.flags&unix.AT_SYMLINK_FOLLOW != 0)
		// A link can also be made to a file by its descriptor.
		if err != nil && r.verb == renaming {
			return r.afterFailedLookup(err)
		}
		defer a.source.close()
	}
	err = a.prepareAndRun()
	if errors.Is(err, errNotOurs) && r.staysWithWarden {
		g.noteCreation(r)
		return a.makeCall()
	}
	return err
}

// afterFailedLookup returns what becomes of a call whose path leads nowhere for Warden.
func (r *request) afterFailedLookup(err error) error {
	switch {
	case r.staysWithWarden || errors.Is(err, errRoundabout):
		return err
	case errors.Is(err, errNamesNoFile) || isAbsent(err):
		return errNotOurs // It leads nowhere for the caller either.
	case errors.Is(err, unix.EACCES) && !r.isNested():
		return errNotOurs // Only in a nested sandbox can the caller have rights that Warden lacks.
	default:
		return errUnknownTarget
	}
}

// prepareAndRun first guards what the call is about to make.
func (a *action) prepareAndRun() error {
	// A finder would walk through a folder that exists, and installers make the same folder again for each file.
	isNew := a.creates() && a.target.isFree()
	if isNew && isDotName(a.target.name) {
		a.askAllFinders(a.hostPathOf(a.target))
		a.target.path = a.pathOf(a.target)
	}
	if a.target.path == "" && a.source.path == "" || !a.IsWaiting() {
		return errNotOurs
	}
	if isNew && a.target.path != "" {
		a.askFinders(a.target.path, theCommand)
		a.applyRules()
	}
	if a.target.isBorrowed || a.source.isBorrowed {
		return errUnknownTarget
	}
	a.settleAll() // The caller then finds each file as it should be by now.
	err := a.run()
	if errors.Is(err, errNotOurs) && (isNew || a.movesLink()) {
		a.claimTarget()
	}
	return err
}

// askAllFinders tells the finders of a name that the command makes, in whichever of the host's folders. So a repository
// is guarded from its first moment, although no watch has led there.
func (g *Guard) askAllFinders(path string) {
	if path == "" {
		return
	}
	for finder := range g.finders {
		g.ask(finder, path, theCommand)
	}
	g.applyRules()
}
