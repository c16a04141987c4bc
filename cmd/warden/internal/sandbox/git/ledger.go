package git

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/object"
)

// An origin says when the tips of a sighting came about.
type origin string

const (
	// byUser tips came while no run could write the repository.
	byUser origin = "user"
	// byRun tips may have come during a run.
	byRun origin = "run"
	// unread says that some refs could not be read after a run. What the next sighting finds may be that run's.
	unread origin = "unread"
)

// A sighting is the tips that were new when Warden looked at a repository's refs.
type sighting struct {
	origin origin
	tips   []object.ID
}

// A ledger is a repository's sightings, oldest first. Its file has a line for each, and is only ever added to.
type ledger []sighting

// fileName returns a name that stands for a path.
func fileName(path string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(path))) }

func (h *History) ledgerPath(common string) string {
	return filepath.Join(h.folder, "ledgers", fileName(common))
}

func (h *History) marksPath() string { return filepath.Join(h.folder, "runs") }

// look returns a repository's ledger, and the sightings that its refs add to that now.
func (h *History) look(common string) (recorded, added ledger, err error) {
	// A run marks its folders before it starts, and records what it did before it removes the marks. So whatever
	// is in the tips is, by the time of the later reads, either under a mark or in the ledger.
	tips, tipsErr := readTips(common)
	isExposed, err := h.isMarked(common)
	if err != nil {
		return nil, nil, err
	}
	recorded, err = readLedger(h.ledgerPath(common))
	if err != nil {
		return nil, nil, err
	}
	wasUnread := len(recorded) > 0 && recorded[len(recorded)-1].origin == unread
	now := sighting{origin: byUser, tips: recorded.without(tips)}
	if isExposed || wasUnread {
		now.origin = byRun
	}
	staysUnread := now.origin == byRun && tipsErr != nil
	if len(now.tips) > 0 || wasUnread != staysUnread {
		added = append(added, now)
		if staysUnread {
			added = append(added, sighting{origin: unread})
		}
	}
	return recorded, added, nil
}

// without returns those of tips that no sighting has, each once.
func (l ledger) without(tips []object.ID) []object.ID {
	isKnown := make(map[object.ID]bool, len(tips))
	for _, seen := range l {
		for _, id := range seen.tips {
			isKnown[id] = true
		}
	}
	var fresh []object.ID
	for _, id := range tips {
		if !isKnown[id] {
			isKnown[id] = true
			fresh = append(fresh, id)
		}
	}
	return fresh
}

// isUsersTip reports whether id was first seen as a tip that no run could have made.
func (l ledger) isUsersTip(id object.ID) bool {
	i := slices.IndexFunc(l, func(seen sighting) bool { return slices.Contains(seen.tips, id) })
	return i >= 0 && l[i].origin == byUser
}

func readLedger(path string) (ledger, error) {
	data, err := os.ReadFile(path)
	var read ledger
	for line := range strings.Lines(string(data)) {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		seen := sighting{origin: origin(words[0])}
		for _, word := range words[1:] {
			seen.tips = append(seen.tips, object.ID(word))
		}
		read = append(read, seen)
	}
	return read, unlessAbsent(err)
}

// record adds to a repository's ledger what is new in its refs.
func (h *History) record(common string) error {
	_, added, err := h.look(common)
	if err != nil || len(added) == 0 {
		return err
	}
	var lines []byte
	for _, seen := range added {
		lines = append(lines, "\n"+seen.origin...) // a line that a full disk cut short ends here
		for _, id := range seen.tips {
			lines = append(lines, " "+id...)
		}
	}
	file, err := os.OpenFile(h.ledgerPath(common), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

// isMarked reports whether a run can write path, or could and was killed.
func (h *History) isMarked(path string) (bool, error) {
	marks, err := os.ReadDir(h.marksPath())
	for dir := path; len(marks) > 0 && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		name := fileName(dir)
		if slices.ContainsFunc(marks, func(mark os.DirEntry) bool { return strings.HasPrefix(mark.Name(), name) }) {
			return true, nil
		}
	}
	return false, unlessAbsent(err)
}

// mark says that this run can write folder. The mark is locked while the run lives, and replaces those of killed runs.
func (h *History) mark(folder string) error {
	others, err := os.ReadDir(h.marksPath())
	if err != nil {
		return err
	}
	// It gets its name only once it is locked, or another run could take it for a killed one's.
	name := fileName(folder) + "-" + rand.Text()
	lock := flock.New(filepath.Join(h.marksPath(), "new-"+name))
	if err := lock.Lock(); err != nil {
		return err
	}
	held := heldMark{path: filepath.Join(h.marksPath(), name), lock: lock}
	h.marks = append(h.marks, held)
	if err := os.Rename(lock.Path(), held.path); err != nil {
		return err
	}
	for _, other := range others {
		if strings.HasPrefix(other.Name(), fileName(folder)) {
			removeIfUnlocked(filepath.Join(h.marksPath(), other.Name()))
		}
	}
	return nil
}

type heldMark struct {
	path string
	lock *flock.Flock
}

func removeIfUnlocked(path string) {
	lock := flock.New(path)
	defer lock.Close()
	if isFree, _ := lock.TryLock(); isFree {
		_ = os.Remove(path)
	}
}
