package guard

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// A Kept is a change to one file that waits for the user.
type Kept struct {
	// ID names it in the store. A further edit gives it a new one, so an answer is for the edit that was shown.
	ID     string
	Time   time.Time
	Path   string
	Locked bool
	Why    string
	Held   []string
	// Shown and Edited are the copy before and after. They hold nothing that the command has not seen.
	Shown, Edited Version
	// Base is the host's file that Shown stands for, and Whole is what the change makes of it.
	Base, Whole Version
	// IsStuck is set if there is no Whole, since the change cannot be carried over to the host's file.
	IsStuck bool
}

// A store is the guard's folder in a project's state. No command can reach it, but for its own copies.
type store string

func storeOf(project sandbox.Project) store { return store(filepath.Join(project.State, "guard")) }

func (s store) keptFolder() string         { return filepath.Join(string(s), "kept") }
func (s store) runsFolder() string         { return filepath.Join(string(s), "runs") }
func (s store) placeholdersFolder() string { return filepath.Join(string(s), "placeholders") }

// kept returns the changes that wait, by path and then by age.
func (s store) kept() ([]Kept, error) {
	all, err := loadAll[Kept](s.keptFolder())
	slices.SortFunc(all, func(a, b Kept) int { return cmp.Or(strings.Compare(a.Path, b.Path), a.Time.Compare(b.Time)) })
	return all, err
}

func (s store) keptPath(id string) string { return filepath.Join(s.keptFolder(), id+recordSuffix) }

func (s store) isKept(id string) bool {
	_, err := os.Lstat(s.keptPath(id))
	return !errors.Is(err, fs.ErrNotExist)
}

func (s store) forget(id string) error {
	if id == "" {
		return nil
	}
	if err := os.Remove(s.keptPath(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// recordSuffix ends the name of a file that save has finished.
const recordSuffix = ".gob"

// save writes a record whole or not at all. Gob keeps a file name that is not UTF-8, which JSON would alter.
func save(path string, record any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(record); err != nil {
		return err
	}
	temporary := fmt.Sprint(path, ".", os.Getpid())
	if err := os.WriteFile(temporary, data.Bytes(), 0o600); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func load[T any](path string) (T, error) {
	var record T
	data, err := os.ReadFile(path)
	if err != nil {
		return record, err
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&record); err != nil {
		return record, fmt.Errorf("%s is damaged, and can be removed: %w", path, err)
	}
	return record, nil
}

// loadAll returns the records in folder. After an error it still returns those that are sound.
func loadAll[T any](folder string) ([]T, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	faults := []error{err}
	var records []T
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), recordSuffix) {
			continue
		}
		record, err := load[T](filepath.Join(folder, entry.Name()))
		if err == nil {
			records = append(records, record)
		} else if !errors.Is(err, fs.ErrNotExist) {
			faults = append(faults, err)
		}
	}
	return records, errors.Join(faults...)
}
