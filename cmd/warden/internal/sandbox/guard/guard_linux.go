package guard

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/bwrap"
)

// A Guard guards one run. Its methods are called in this order: Start, Attach, Watch and Finish.
type Guard struct {
	project sandbox.Project
	finders []Finder
	// found is what each finder found for the plan.
	found []Found
	store store

	// lastCreation is when the trap last let a call go on that can make a file. For lastBlindCreation, it could
	// not tell which.
	lastCreation, lastBlindCreation atomic.Pointer[time.Time]

	// mu guards all that follows, once the command runs.
	mu sync.Mutex
	// view is the plan without the copies.
	view *sandbox.Plan
	// fixed are the view's fixedEntries, and pins the folders that the command cannot rename.
	fixed []sandbox.Entry
	pins  []string
	// runFolder holds the copies, and is locked as long as the run is alive. copies is how many there have been.
	runFolder *os.File
	copies    int

	rules     map[ruleKey]Rule
	unapplied []ruleKey
	// mustFind is set if the finders should look again.
	mustFind bool
	places   map[placeKey]*place
	// unsettled are the places where something has happened. They are settled at the time due, unless that is zero.
	unsettled map[*place]struct{}
	due       time.Time

	watcher *watcher
	// folders are known by their paths, and paths has those of the ones that have been found on disk.
	folders map[string]*folder
	paths   map[identity]string
	// unwatched are the folders that wait for watchSome.
	unwatched []string
	// asked is when the finders last began to look, and nextLook is when lookAgain is due if the watcher has gaps.
	asked, nextLook time.Time
	claims          map[string]claim
	// moved has, by its new path, each file that the command saw whole when it renamed the folder around it.
	moved map[string]Version
	// landlocked are the processes that have restricted themselves by Landlock.
	landlocked map[process]struct{}
	// wakeUp makes watch take a step.
	wakeUp chan struct{}

	box     *bwrap.Box
	mounter *bwrap.Mounter
	// started is zero until the command may start. isRunning is set from then until it has ended, and isOver after.
	started           time.Time
	isRunning, isOver bool
	isTrapped         bool

	// ownKept are the IDs of the changes that this run has kept.
	ownKept  map[string]struct{}
	warnings []string
	// failure is why the command must not run, or nil.
	failure error
	report  Report
}

// New finds what must be guarded. It changes nothing on disk.
func New(project sandbox.Project, finders []Finder) (*Guard, error) {
	g := &Guard{
		project:    project,
		finders:    finders,
		store:      storeOf(project),
		asked:      time.Now().Add(-time.Second), // A finder may have begun to walk already.
		wakeUp:     make(chan struct{}, 1),
		rules:      map[ruleKey]Rule{},
		places:     map[placeKey]*place{},
		unsettled:  map[*place]struct{}{},
		folders:    map[string]*folder{},
		paths:      map[identity]string{},
		claims:     map[string]claim{},
		moved:      map[string]Version{},
		landlocked: map[process]struct{}{},
		ownKept:    map[string]struct{}{},
	}
	for _, finder := range finders {
		found, err := finder.Find()
		if err != nil {
			return nil, err
		}
		g.found = append(g.found, found)
	}
	return g, nil
}

// Existing returns a rule for each guarded path at which the host has something now.
func (g *Guard) Existing() []Rule {
	byPath := map[string]Rule{}
	for _, found := range slices.Backward(g.found) {
		for _, rule := range found.Rules {
			if info, err := os.Stat(rule.Path); err == nil && info.IsDir() == rule.Folder {
				byPath[rule.Path] = rule
			}
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b Rule) int { return strings.Compare(a.Path, b.Path) })
}

// Start settles what killed runs have left, makes the copies, and adds them to plan. It returns sentences for the
// user. Unless it fails, the caller must call Finish.
func (g *Guard) Start(plan *sandbox.Plan) (warnings []string, err error) {
	lock, err := g.store.lock()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	killed, _, err := g.store.runs()
	if err != nil {
		return nil, err
	}
	g.fault(g.store.removePlaceholders())
	if err := g.open(plan); err != nil {
		return nil, err
	}
	for i, found := range g.found {
		g.take(i, found)
	}
	g.applyRules()
	for _, folder := range killed {
		g.recoverRun(folder)
	}
	g.makeCopies(plan)
	g.fixed = fixedEntries(g.view)
	for _, entry := range g.fixed {
		g.watchWay(entry.Path, noFinder)
		g.pinWay(entry.Path)
	}
	if g.failure != nil {
		g.close()
		return nil, g.failure
	}
	return g.warnings, nil
}

func (g *Guard) open(plan *sandbox.Plan) error {
	folder, err := os.MkdirTemp(g.store.runsFolder(), "")
	if err != nil {
		return err
	}
	g.runFolder, err = lockFolder(folder, 0)
	if err != nil {
		return err
	}
	g.view = &sandbox.Plan{}
	g.view.Add(plan.Entries()...)
	g.watcher = newWatcher()
	g.watcher.add(g.store.keptFolder(), keptLabel)
	return nil
}

// Pins returns the folders that the command must not be able to rename, with each before those in it.
func (g *Guard) Pins() []string { return slices.Sorted(slices.Values(g.pins)) }

func (g *Guard) pinWay(path string) {
	for _, folder := range g.wayTo(path) {
		isWritable := g.view.Shows(folder) && g.view.Covering(folder).Access == sandbox.Write
		isMounted := g.view.Covering(folder).Path == folder
		if isWritable && !isMounted && !slices.Contains(g.pins, folder) && isFolder(lookAt(folder)) {
			g.pins = append(g.pins, folder)
		}
	}
}

// Attach gives the guard the sandbox, whose command has not started.
func (g *Guard) Attach(box *bwrap.Box) error {
	var err error
	g.box = box
	g.mounter, err = box.Mounter()
	return err
}

// Watch keeps the copies in place and settles them, until Finish. isTrapped says whether Handler is being served.
func (g *Guard) Watch(isTrapped bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isTrapped = isTrapped
	g.isRunning = true
	g.catchUp()
	for p := range g.unsettled {
		p.arrival = nobody // The command has not started.
	}
	if g.failure == nil {
		g.started = time.Now()
	}
	go g.watch()
	go g.watcher.announce(g.wake)
	// A run that lasts gets its mounter ready, so that the first save on the host is covered as fast as any other.
	time.AfterFunc(retryDelay, g.startMounter)
	return g.failure
}

func (g *Guard) startMounter() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isRunning {
		_ = g.mounter.Start() // The error comes again when a mount is needed.
	}
}

// Finish settles all changes, once nothing runs in the sandbox any more.
func (g *Guard) Finish() Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasRunning := g.isRunning
	if wasRunning {
		g.catchUp()
	}
	g.isRunning = false
	g.isOver = true
	g.wake()
	if wasRunning {
		if g.watcher.hasGaps || !g.isTrapped || g.lastCreation.Load() != nil {
			g.findAll()
		}
		g.settleAllForGood()
	}
	if wasRunning && !g.started.IsZero() {
		g.fault(g.failure)
	}
	lock, err := g.store.lock()
	g.fault(err)
	g.close()
	if err == nil {
		_ = lock.Close() // Nothing was written.
	}
	return g.finishReport()
}

// close removes the run's files. The caller holds the store's lock.
func (g *Guard) close() {
	if g.mounter != nil {
		g.mounter.Close()
	}
	g.watcher.close()
	g.fault(removeRun(g.runFolder.Name()))
	g.fault(g.runFolder.Close())
	g.fault(g.store.removePlaceholders())
}

// removeRun removes the records first, so that a kill cannot make half a copy look like the command's work.
func removeRun(folder string) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == recordSuffix {
			err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(folder)
}

func (g *Guard) finishReport() Report {
	all, err := g.store.kept()
	g.fault(err)
	for _, kept := range all {
		if _, isOwn := g.ownKept[kept.ID]; isOwn {
			g.report.Kept = append(g.report.Kept, kept)
		} else {
			g.report.Earlier++
		}
	}
	return g.report
}

// fault notes an error for the end of the run, unless it is nil or has been noted.
func (g *Guard) fault(err error) {
	if err != nil && !slices.ContainsFunc(g.report.Faults, func(e error) bool { return e.Error() == err.Error() }) {
		g.report.Faults = append(g.report.Faults, err)
	}
}

func (g *Guard) warn(sentence string) {
	if !slices.Contains(g.warnings, sentence) {
		g.warnings = append(g.warnings, sentence)
	}
}

// fail stops the command, or keeps it from starting, because something would be open to it.
func (g *Guard) fail(err error) {
	if g.failure != nil {
		return
	}
	g.failure = err
	if g.isRunning && !g.started.IsZero() {
		g.failure = fmt.Errorf("the command was stopped, since %w", err)
		g.box.Kill()
	}
}
