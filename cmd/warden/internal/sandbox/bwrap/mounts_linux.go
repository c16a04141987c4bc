package bwrap

import (
	"os"
	"strconv"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// An invocation is bubblewrap's command line, and the files that it inherits.
type invocation struct {
	args  []string
	files []*os.File
}

func (v *invocation) add(args ...string) { v.args = append(v.args, args...) }

// inherit takes file over, and returns the number under which bubblewrap finds it.
func (v *invocation) inherit(file *os.File) string {
	const firstExtra = 3
	v.files = append(v.files, file)
	return strconv.Itoa(firstExtra + len(v.files) - 1)
}

func (v *invocation) closeFiles() {
	for _, file := range v.files {
		_ = file.Close() // Nothing was written through these descriptors that a close could lose.
	}
}

// addMounts builds the plan on an empty root, which then becomes read-only.
func (v *invocation) addMounts(plan *sandbox.Plan) error {
	v.add("--dev", "/dev")
	v.add("--proc", "/proc")
	for _, entry := range plan.Entries() {
		if entry.Access == sandbox.Link && plan.Around(entry).Access != sandbox.Hidden {
			continue // A folder of the host's has its links already.
		}
		if err := v.addEntry(entry); err != nil {
			return err
		}
	}
	v.add("--remount-ro", "/")
	return nil
}

func (v *invocation) addEntry(entry sandbox.Entry) error {
	switch entry.Access {
	case sandbox.Read:
		v.add("--ro-bind", entry.HostPath(), entry.Path)
	case sandbox.Write:
		v.add("--bind", entry.HostPath(), entry.Path)
	case sandbox.Link:
		v.add("--symlink", entry.Target, entry.Path)
	case sandbox.Generated:
		return v.addFile(entry.Path, entry.Content)
	case sandbox.Hidden:
		if info, err := os.Lstat(entry.Path); err == nil && !info.IsDir() {
			return v.addFile(entry.Path, nil)
		}
		v.add("--tmpfs", entry.Path)
	case sandbox.Seeded: // It is in its private folder already.
	}
	return nil
}

// addFile adds a read-only file that exists only in memory, so that a killed run leaves nothing behind.
func (v *invocation) addFile(path string, content []byte) error {
	file, err := inMemory(content)
	if err != nil {
		return err
	}
	v.add("--ro-bind-data", v.inherit(file), path)
	return nil
}
