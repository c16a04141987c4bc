package tree

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// A memory has what a walk found in each folder. Checking that a folder is unchanged is several times faster than
// reading it. A memory is not changed once its walk has ended.
type memory map[string]content

// A content is what matters in one folder: the folders in it, and the names of interest.
type content struct {
	// Stamp is zero if the content cannot be relied on later.
	Stamp stamp
	Names []string
	Types []fs.FileMode
}

// A stamp changes whenever a name in a folder does, or its permissions. Unlike a modification time, a command cannot
// set it back.
type stamp struct {
	Device, Inode uint64
	Changed       int64
}

func contentOf(entries []fs.DirEntry, at stamp) content {
	found := content{Stamp: at}
	for _, entry := range entries {
		if entry.IsDir() || isOfInterest(entry.Name()) {
			found.Names = append(found.Names, entry.Name())
			found.Types = append(found.Types, entry.Type())
		}
	}
	return found
}

// programMark starts a saved memory. Another build of Warden may be interested in other names.
func programMark() []byte {
	program, _ := os.Executable() // The next call then fails.
	info, err := os.Stat(program)
	if err != nil {
		return nil
	}
	return fmt.Appendln(nil, program, info.Size(), info.ModTime().UnixNano())
}

// loadMemory returns nothing unless the file is whole and this program's.
func loadMemory(path string) memory {
	mark := programMark()
	data, _ := os.ReadFile(path) // There is none before the first run.
	data, isOwn := bytes.CutPrefix(data, mark)
	var loaded memory
	if mark == nil || !isOwn || gob.NewDecoder(bytes.NewReader(data)).Decode(&loaded) != nil {
		return nil
	}
	return loaded
}

// Save writes what the walks have found to the tree's file, for the next run. A small tree is as quickly read again.
func (t *Tree) Save() error {
	const worthSaving = 100
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file == "" || t.learned < worthSaving {
		return nil
	}
	data := bytes.NewBuffer(programMark())
	if err := gob.NewEncoder(data).Encode(t.memory); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(t.file), 0o700); err != nil {
		return err
	}
	return atomic.WriteFile(t.file, data)
}
