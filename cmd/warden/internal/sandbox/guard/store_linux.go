package guard

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// lockFolder takes the lock on a folder, which lasts until the result is closed or this process dies.
func lockFolder(path string, flags int) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	for {
		err = unix.Flock(descriptor(folder), unix.LOCK_EX|flags)
		if err == nil {
			return folder, nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, errors.Join(err, folder.Close())
		}
	}
}

// lock keeps other runs of the project from starting and ending.
func (s store) lock() (*os.File, error) {
	for _, folder := range []string{s.keptFolder(), s.runsFolder(), s.placeholdersFolder()} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
	}
	return lockFolder(string(s), 0)
}

// runs returns the folders of the runs that were killed, and whether any run is alive. A run locks its own folder.
func (s store) runs() (killed []string, anyAlive bool, err error) {
	entries, err := os.ReadDir(s.runsFolder())
	for _, entry := range entries {
		path := filepath.Join(s.runsFolder(), entry.Name())
		lock, err := lockFolder(path, unix.LOCK_NB)
		if err != nil {
			anyAlive = true
			continue
		}
		_ = lock.Close() // Nothing was written.
		killed = append(killed, path)
	}
	return killed, anyAlive, err
}

// A placeholder is an empty file or folder on the host, which a copy is mounted on. It is made only for what the
// command has created. As long as it is empty, it counts as nothing.
type placeholder struct{ Path string }

func (s store) placeholderRecord(path string) string {
	return filepath.Join(s.placeholdersFolder(), fmt.Sprintf("%x%s", sha256.Sum256([]byte(path)), recordSuffix))
}

// addPlaceholder makes one at path, and for each folder on the way that is missing.
func (s store) addPlaceholder(path string, asFolder bool) error {
	if lookAt(filepath.Dir(path)) == nil {
		if err := s.addPlaceholder(filepath.Dir(path), true); err != nil {
			return err
		}
	}
	// The record comes first, or another run could take the placeholder for a file of the user's.
	if err := save(s.placeholderRecord(path), placeholder{path}); err != nil {
		return err
	}
	err := inParent(path, func(parent int, name string) error {
		if asFolder {
			return unix.Mkdirat(parent, name, 0o777)
		}
		return unix.Mknodat(parent, name, unix.S_IFREG|0o666, 0)
	})
	if errors.Is(err, unix.EEXIST) { // The user or another run came first, and theirs will do.
		return nil
	}
	return err
}

func (s store) isPlaceholder(path string) bool {
	if _, err := os.Lstat(s.placeholderRecord(path)); err != nil {
		return false
	}
	info := lookAt(path)
	return info != nil && (info.IsDir() || info.Mode().IsRegular() && info.Size() == 0)
}

// adoptPlaceholder makes what is at path the user's own.
func (s store) adoptPlaceholder(path string) {
	_ = os.Remove(s.placeholderRecord(path)) // There is usually none.
}

// removePlaceholder removes what is at path if it is a placeholder, and empty.
func (s store) removePlaceholder(path string) {
	if s.isPlaceholder(path) {
		// Either fails if someone has filled it meanwhile, and it is then theirs.
		if empty, err := readFile(path, true); err == nil && empty.Exists && len(empty.Data) == 0 {
			_ = removeFile(path, empty)
		}
		_ = removeFolder(path)
	}
	s.adoptPlaceholder(path)
}

// removePlaceholders removes them all, unless a run is alive that may have a copy on one. The caller holds the lock.
func (s store) removePlaceholders() error {
	if _, anyAlive, err := s.runs(); err != nil || anyAlive {
		return err
	}
	all, err := loadAll[placeholder](s.placeholdersFolder())
	slices.SortFunc(all, func(a, b placeholder) int { return len(b.Path) - len(a.Path) })
	for _, p := range all {
		s.removePlaceholder(p.Path)
	}
	return err
}

// readHost is readFile for a host's file, where a placeholder counts as nothing.
func (s store) readHost(path string, waits bool) (Version, error) {
	version, err := readFile(path, waits)
	if version.Exists && len(version.Data) == 0 && s.isPlaceholder(path) {
		return Version{}, nil
	}
	return version, err
}

// writeHost is replaceHostFile for a version from readHost.
func (s store) writeHost(path string, locked bool, last, next Version) error {
	if last.Equal(next) {
		return nil
	}
	if info := lookAt(path); !last.Exists && info != nil && s.isPlaceholder(path) {
		last = Version{Exists: true, Mode: info.Mode() & fs.ModePerm}
	}
	if err := replaceHostFile(path, locked, last, next); err != nil {
		return err
	}
	s.adoptPlaceholder(path)
	return nil
}
