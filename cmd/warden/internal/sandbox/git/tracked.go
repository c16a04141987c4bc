package git

import (
	"path/filepath"
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/object"
)

const (
	// maxWalk bounds the commits that are read for one sighting, beside its tips.
	maxWalk = 5000
	// maxAhead bounds how far back from HEAD a trusted tip is looked for.
	maxAhead = 500
)

// A trackedFile is one path in a worktree, to be looked up in its repository's commits.
type trackedFile struct {
	history *History
	tree    worktree
	// name is the path as a commit has it.
	name   string
	head   object.ID
	store  *object.Store
	ledger ledger
}

// open returns false if path is in no worktree that has a commit.
func (h *History) open(path string) (*trackedFile, bool) {
	tree, ok := worktreeOf(path)
	if !ok {
		return nil, false
	}
	head, ok := readHead(tree)
	name, err := filepath.Rel(tree.root, path)
	if !ok || err != nil {
		return nil, false
	}
	file := &trackedFile{history: h, tree: tree, name: filepath.ToSlash(name), head: head}
	file.store = object.Open(tree.common)
	return file, true
}

func (f *trackedFile) close() { f.store.Close() }

func (f *trackedFile) loadLedger() error {
	recorded, added, err := f.history.look(f.tree.common)
	f.ledger = slices.Concat(recorded, added)
	return err
}

func (f *trackedFile) inCommit(id object.ID) (object.Entry, error) {
	commit, err := f.store.Commit(id)
	if err != nil {
		return object.Entry{}, err
	}
	return f.store.Lookup(commit.Tree, f.name)
}

// nearestUsersTip goes back from HEAD, along first parents, to a commit that the user's own refs once named.
func (f *trackedFile) nearestUsersTip() (object.ID, bool) {
	id := f.head
	for range maxAhead {
		if f.ledger.isUsersTip(id) {
			return id, true
		}
		commit, err := f.store.Commit(id)
		if err != nil || len(commit.Parents) == 0 {
			break
		}
		id = commit.Parents[0]
	}
	return "", false
}

// firstOrigin returns the origin of the first sighting that brought a commit in which the file matches, or "". So what
// a run has committed stays the run's, even when the user commits on top of it.
func (f *trackedFile) firstOrigin(matches func(object.Entry) bool) origin {
	w := &walk{file: f, matches: matches, isSeen: map[object.ID]bool{}, isDoubtful: map[object.ID]bool{}}
	for _, seen := range f.ledger {
		if found := w.through(seen); found != "" {
			return found
		}
	}
	return ""
}

// A walk reads each commit once, as part of the first sighting that leads to it.
type walk struct {
	file    *trackedFile
	matches func(object.Entry) bool
	isSeen  map[object.ID]bool
	// isDoubtful has the commits of runs that could not be read. A run may have damaged them to hide what they hold.
	isDoubtful map[object.ID]bool
}

// through returns the origin of a match among the commits that the sighting brought, or "".
func (w *walk) through(seen sighting) origin {
	result := seen.origin
	isFound := false
	queue := slices.Clone(seen.tips)
	budget := len(queue) + maxWalk
	for i := 0; i < len(queue); i++ {
		id := queue[i]
		if w.isDoubtful[id] {
			result = byRun
		}
		if w.isSeen[id] {
			continue
		}
		w.isSeen[id] = true
		budget--
		if budget < 0 {
			w.isDoubtful[id] = seen.origin != byUser
			continue
		}
		parents, isMatch, err := w.read(id)
		if err != nil && seen.origin != byUser {
			w.isDoubtful[id] = true
		}
		isFound = isFound || isMatch
		if isFound && len(w.isDoubtful) == 0 {
			break
		}
		queue = append(queue, parents...)
	}
	if !isFound {
		return ""
	}
	return result
}

func (w *walk) read(id object.ID) (parents []object.ID, isMatch bool, err error) {
	commit, err := w.file.store.Commit(id)
	if err != nil || commit.Tree == "" {
		return commit.Parents, false, err
	}
	entry, err := w.file.store.Lookup(commit.Tree, w.file.name)
	return commit.Parents, err == nil && w.matches(entry), err
}
