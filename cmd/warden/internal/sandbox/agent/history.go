package agent

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// history says where an agent keeps its sessions. The project's are copied in, and none comes out: a transcript also
// says which permissions a resumed session has.
type history struct {
	// transcripts are files that name their folder as "cwd" near their start. A folder of the same name, less the
	// extension, goes with each. {path} stands for the project's path, with a dash for each other character than a
	// letter or digit.
	transcripts string
	// notes is a folder that the project's sessions share.
	notes string
	// marker is a file that holds the path of the folder whose sessions lie beside it, as marked.
	marker string
	marked []string
	// index are the files in which the agent lists its transcripts. It looks for new ones only if they are missing.
	index string
}

const (
	// anotherProjects is the record of a transcript that need not be looked at again.
	anotherProjects = "-"
	// staleIndex is a name in the record for as long as the agent's index lacks a transcript.
	staleIndex = "/stale index"
)

// These are compiled when they are needed, which for most commands is never.
var (
	notAlphanumeric = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^a-zA-Z0-9]`) })
	cwdMember       = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"cwd": ?("(?:[^"\\]|\\.)*")`) })
)

// An importer copies sessions from the host's state folder to the agent's own.
type importer struct {
	*State
	// stamps has, by the host's name, the stamp that each file and its copy had when it was copied.
	stamps map[string]string
	// err is the last failure. The other files are copied all the same.
	err error
}

// importHistory gives the agent the sessions that the user has had on this project outside. The caller holds the lock.
// isAlone says that no other run is using the state folder.
func (s *State) importHistory(isAlone bool) error {
	record := readRecord[string](s.recordPath("history"))
	im := &importer{State: s, stamps: record.now}
	im.importTranscripts()
	im.importMarked()
	if isAlone && im.stamps[staleIndex] != "" {
		im.removeIndex()
	}
	return errors.Join(im.err, record.save())
}

func (im *importer) removeIndex() {
	files, _ := nolink.ReadDir(im.ownPath("."))
	for _, file := range files {
		if isIndex, _ := path.Match(im.agent.history.index, file.Name()); isIndex {
			im.err = errors.Join(im.err, im.own.RemoveAll(file.Name()))
		}
	}
	delete(im.stamps, staleIndex)
}

func (im *importer) importTranscripts() {
	const maxName = 200 // Claude Code cuts a longer name there, and adds a hash.
	dashed := notAlphanumeric().ReplaceAllString(im.project.Root, "-")
	withPath := strings.NewReplacer("{path}", dashed[:min(len(dashed), maxName)])
	pattern := withPath.Replace(im.agent.history.transcripts)
	notes := withPath.Replace(im.agent.history.notes)
	hasNotes := notes != ""
	for _, name := range im.glob(pattern) {
		if im.isProjects(name) {
			im.copyFile(name, name)
			companion := strings.TrimSuffix(name, path.Ext(name))
			im.copyTree(companion, companion)
		} else if im.stamps[name] == anotherProjects && path.Dir(name) == path.Dir(notes) {
			hasNotes = false // Two paths can have one name, as /a/b and /a-b do.
		}
	}
	if hasNotes {
		im.copyTree(notes, notes)
	}
}

// isProjects reports whether a transcript is of a session in the project.
func (im *importer) isProjects(name string) bool {
	if seen := im.stamps[name]; seen != "" {
		return seen != anotherProjects
	}
	// Most transcripts name their folder in the first line, but a long prompt can come before it.
	for _, limit := range []int64{4 << 10, 4 << 20} {
		var folder string
		match := cwdMember().FindSubmatch(im.head(name, limit))
		if match == nil || json.Unmarshal(match[1], &folder) != nil {
			continue
		}
		if sandbox.Within(im.project.Root, filepath.Clean(folder)) {
			return true
		}
		im.stamps[name] = anotherProjects
		break
	}
	return false
}

// importMarked copies to the name that Gemini CLI gives a folder when no other has taken it, as none has inside.
func (im *importer) importMarked() {
	const maxPath = 4096
	words := notAlphanumeric().ReplaceAllString(strings.ToLower(filepath.Base(im.project.Folder)), " ")
	ownName := strings.Join(strings.Fields(words), "-")
	if ownName == "" {
		ownName = "project"
	}
	for _, marker := range im.glob(im.agent.history.marker) {
		if strings.TrimSpace(string(im.head(marker, maxPath))) != im.project.Folder {
			continue
		}
		from := path.Dir(marker)
		for _, pattern := range im.agent.history.marked {
			for _, name := range im.glob(path.Join(from, pattern)) {
				im.copyTree(name, path.Join(path.Dir(from), ownName, path.Base(name)))
			}
		}
	}
}

// head returns the start of a host's file, or nothing.
func (im *importer) head(name string, limit int64) []byte {
	file, err := im.openOnHost(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, limit))
	return data
}

// openOnHost follows a link in the name's first part, since users move their sessions to other disks, and no other.
func (im *importer) openOnHost(name string) (*os.File, error) {
	first, rest, _ := strings.Cut(name, "/")
	folder, err := im.resolve(im.hostPath(first))
	if err != nil {
		return nil, err
	}
	return nolink.Open(filepath.Join(folder, rest))
}

// copyTree copies a file, or the files below a folder, if there is one.
func (im *importer) copyTree(from, to string) {
	_ = fs.WalkDir(os.DirFS(im.host), from, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			im.copyFile(name, to+strings.TrimPrefix(name, from))
		}
		return nil
	})
}

// copyFile copies a file that is new or has changed, unless the agent has changed or removed its own. It takes back
// the copy of a file that the user now hides.
func (im *importer) copyFile(from, to string) {
	copied := im.stamps[from]
	if im.isHidden(im.hostPath(from)) {
		if copied != "" && stamp(im.ownPath(to)) == copied && im.own.Remove(to) == nil {
			delete(im.stamps, from)
		}
		return
	}
	if stamp(im.hostPath(from)) == copied || stamp(im.ownPath(to)) != copied {
		return
	}
	file, err := im.openOnHost(from)
	if err != nil {
		return // It is a link, or has just been removed.
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = replaceFile(im.own, to, io.LimitReader(file, info.Size()))
	}
	if err == nil {
		err = im.own.Chtimes(to, info.ModTime(), info.ModTime()) // Agents sort their sessions by it.
	}
	if err != nil {
		im.err = err
		return
	}
	im.stamps[from] = stampOf(info)
	if copied == "" {
		im.stamps[staleIndex] = from
	}
}
