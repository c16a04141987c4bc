package agent

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/natefinch/atomic"
)

const (
	folderMode = 0o700
	fileMode   = 0o600
)

// replaceFile puts a whole file at name. It opens nothing that is there, such as a planted link or pipe.
func replaceFile(root *os.Root, name string, content io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(name), folderMode); err != nil {
		return err
	}
	temporary := filepath.Join(filepath.Dir(name), ".warden-"+rand.Text())
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	err = errors.Join(err, file.Close())
	if err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		_ = root.Remove(temporary) // The first error says more.
	}
	return err
}

// stamp changes whenever the file at path does. It is "" if there is none.
func stamp(path string) string {
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	return stampOf(info)
}

func stampOf(info fs.FileInfo) string { return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano()) }

// A record is what Warden remembers between runs, by the name of a file. No run can reach it.
type record[T any] struct {
	path       string
	saved, now map[string]T
}

// readRecord takes a record that cannot be read for an empty one, so that the host's files count as new.
func readRecord[T any](path string) *record[T] {
	r := &record[T]{path: path, saved: map[string]T{}}
	data, _ := os.ReadFile(path)
	if json.Unmarshal(data, &r.saved) != nil || r.saved == nil {
		r.saved = map[string]T{}
	}
	r.now = maps.Clone(r.saved)
	return r
}

func (r *record[T]) save() error {
	if reflect.DeepEqual(r.saved, r.now) {
		return nil
	}
	data, err := json.Marshal(r.now, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return atomic.WriteFile(r.path, bytes.NewReader(data))
}
