package git

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git/object"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

// A History tells the commits that arrived during a run from the others, which are trusted. Authors and dates can be
// forged, so it goes by what the refs named before and after each run.
//
// Its questions change nothing on disk, may be asked at any time and from any goroutine, and get a no when in doubt.
type History struct {
	// folder is shared by all projects, since several can write one repository: its worktrees, or by --write.
	folder string
	marks  []heldMark
}

// NewHistory returns the history of the repositories that the project's runs work on.
func NewHistory(project sandbox.Project) *History {
	return &History{folder: filepath.Join(filepath.Dir(project.State), ".history")}
}

// Begin notes what the repositories hold, and that a run can now write these folders. If it fails, the run must not
// start.
func (h *History) Begin(writable, repositories []string) error {
	for _, dir := range []string{h.marksPath(), filepath.Dir(h.ledgerPath(""))} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if err := h.recordAll(repositories); err != nil {
		return err
	}
	for _, folder := range writable {
		if err := h.mark(folder); err != nil {
			return err
		}
	}
	return nil
}

// End notes what the run has left in the repositories. If it fails or is never called, all that is new in them at the
// next start counts as this run's.
func (h *History) End(repositories []string) error {
	err := h.recordAll(repositories)
	for _, mark := range h.marks {
		if err == nil {
			err = os.Remove(mark.path)
		}
		_ = mark.lock.Close()
	}
	h.marks = nil
	return err
}

func (h *History) recordAll(repositories []string) error {
	var err error
	for _, common := range repositories {
		err = errors.Join(err, h.record(common))
	}
	return err
}

// Committed returns the file at path as the trusted commit nearest to HEAD has it. It returns false if the file is not
// in HEAD or not in that commit. What is staged plays no part.
func (h *History) Committed(path string) ([]byte, bool) {
	file, ok := h.open(path)
	if !ok {
		return nil, false
	}
	defer file.close()
	entry, err := file.inCommit(file.head)
	if err != nil || entry.ID == "" || file.loadLedger() != nil {
		return nil, false
	}
	if tip, ok := file.nearestUsersTip(); ok {
		entry, _ = file.inCommit(tip)
	} else if file.firstOrigin(func(other object.Entry) bool { return other == entry }) != byUser {
		return nil, false
	}
	data, err := file.store.Blob(entry.ID)
	return data, err == nil
}

// IsCheckout reports whether a change only puts in place what a trusted commit has at that path, as `git switch` does,
// and replaces nothing that is not in a commit. A removal counts if HEAD lacks the file, as does the trusted commit
// nearest to it.
func (h *History) IsCheckout(change guard.Change) bool {
	file, ok := h.open(change.Path)
	if !ok {
		return false
	}
	defer file.close()
	if file.loadLedger() != nil {
		return false
	}
	if !change.Edited.Exists {
		return file.originOf(change.Host) == byUser && file.isTrustedAbsence()
	}
	return file.originOf(change.Edited) == byUser && (!change.Host.Exists || file.originOf(change.Host) != "")
}

// Trusts reports whether a trusted commit has this version of the file at path.
func (h *History) Trusts(path string, version guard.Version) bool {
	return version.Exists && h.IsCheckout(guard.Change{Path: path, Edited: version})
}

// originOf says how a version first came into the history, or "" if it is not there.
func (f *trackedFile) originOf(version guard.Version) origin {
	if !version.Exists {
		return ""
	}
	want := object.Entry{Mode: object.PlainMode, ID: object.BlobID(f.head, version.Data)}
	switch {
	case version.Mode&fs.ModeSymlink != 0:
		want.Mode = object.LinkMode
	case version.Mode&0o100 != 0:
		want.Mode = object.ExecutableMode
	case !f.hasBlob(want.ID) && bytes.Count(version.Data, []byte("\r\n")) == bytes.Count(version.Data, []byte("\n")):
		// Git may have converted the line ends on the way out.
		want.ID = object.BlobID(f.head, bytes.ReplaceAll(version.Data, []byte("\r\n"), []byte("\n")))
	}
	if !f.hasBlob(want.ID) {
		return ""
	}
	return f.firstOrigin(func(entry object.Entry) bool { return entry == want })
}

func (f *trackedFile) hasBlob(id object.ID) bool {
	_, err := f.store.Blob(id)
	return err == nil
}

func (f *trackedFile) isTrustedAbsence() bool {
	isAbsentIn := func(commit object.ID) bool {
		entry, err := f.inCommit(commit)
		return err == nil && entry.ID == ""
	}
	if !isAbsentIn(f.head) {
		return false
	}
	if tip, ok := f.nearestUsersTip(); ok {
		return isAbsentIn(tip)
	}
	return f.firstOrigin(func(entry object.Entry) bool { return entry.ID == "" }) == byUser
}
