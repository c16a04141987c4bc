// Package object reads a repository's commits, trees and blobs. A run can write all of the store, so an object counts
// only if it has the hash that it is asked by. Replace refs, grafts and commit-graphs are never looked at.
package object

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // It is git's name for an object.
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

const (
	// maxSize bounds one object, and maxWork all that one store unpacks.
	maxSize = 32 << 20
	maxWork = 1 << 30
	// maxFolders bounds how many folders of objects are looked in.
	maxFolders = 8
)

var (
	errMissing = errors.New("the object is not in the repository")
	errDamaged = errors.New("the object is damaged or too large")
)

// An ID is an object's hash in lower-case hex. Its length says which hash.
type ID string

// isHexDigit is a table, since a repository can have a great many refs.
var isHexDigit = func() (table [256]bool) {
	for _, digit := range "0123456789abcdefABCDEF" {
		table[digit] = true
	}
	return table
}()

// ParseID returns the ID that text starts with.
func ParseID(text string) (ID, bool) {
	length := 0
	for length < len(text) && isHexDigit[text[length]] {
		length++
	}
	return ID(strings.ToLower(text[:length])), length == 2*sha1.Size || length == 2*sha256.Size
}

// BlobID returns the ID that a file's content has in the repository that like is from.
func BlobID(like ID, data []byte) ID { return object{kind: "blob", data: data}.id(like) }

type object struct {
	kind string
	data []byte
}

func (o object) id(like ID) ID {
	hash := sha256.New()
	if len(like) == 2*sha1.Size {
		hash = sha1.New() //nolint:gosec // A run cannot make a second object for a hash that it did not choose.
	}
	fmt.Fprintf(hash, "%s %d\x00", o.kind, len(o.data))
	hash.Write(o.data)
	return ID(hex.EncodeToString(hash.Sum(nil)))
}

// A Store is the objects of one repository. It is for one goroutine.
type Store struct {
	folders []string
	packs   []*pack
	// inflater and buffer are kept between objects, since making them costs more than most objects do.
	inflater io.ReadCloser
	buffer   *bufio.Reader
	work     int
	// unpacked has recent objects, which are likely to be the bases of the next ones.
	unpacked     map[place]object
	unpackedSize int
}

// Open returns the store of a git folder, with those that it borrows from.
func Open(gitFolder string) *Store {
	s := &Store{
		folders:  []string{filepath.Join(gitFolder, "objects")},
		buffer:   bufio.NewReader(nil),
		unpacked: map[place]object{},
	}
	for i := 0; i < len(s.folders) && i < maxFolders; i++ {
		folder := s.folders[i]
		s.packs = append(s.packs, listPacks(folder)...)
		alternates, _ := nolink.ReadFile(filepath.Join(folder, "info", "alternates"), 8<<10)
		for line := range strings.Lines(string(alternates)) {
			path := strings.TrimSpace(line)
			if !filepath.IsAbs(path) {
				path = filepath.Join(folder, path)
			}
			s.folders = append(s.folders, filepath.Clean(path))
		}
	}
	s.folders = s.folders[:min(len(s.folders), maxFolders)]
	return s
}

// Close closes the store's files.
func (s *Store) Close() {
	for _, p := range s.packs {
		p.close()
	}
}

// Blob returns a file's content.
func (s *Store) Blob(id ID) ([]byte, error) { return s.readKind(id, "blob") }

func (s *Store) readKind(id ID, kind string) ([]byte, error) {
	found, err := s.read(id)
	if err != nil {
		return nil, err
	}
	if found.kind != kind {
		return nil, errDamaged
	}
	return found.data, nil
}

// read is the only way out of the store for an object, and checks its hash.
func (s *Store) read(id ID) (object, error) {
	found, err := s.readUnchecked(id)
	if err != nil {
		return object{}, err
	}
	if found.id(id) != id {
		return object{}, errDamaged
	}
	return found, nil
}

func (s *Store) readUnchecked(id ID) (object, error) {
	hash, err := hex.DecodeString(string(id))
	if err != nil || len(hash) < sha1.Size {
		return object{}, errMissing
	}
	for _, p := range s.packs {
		if offset, ok := p.find(hash); ok {
			return s.unpack(place{pack: p, offset: offset}, len(hash), 0)
		}
	}
	for _, folder := range s.folders {
		found, err := s.readLoose(filepath.Join(folder, string(id[:2]), string(id[2:])))
		if !nolink.IsAbsent(err) {
			return found, err
		}
	}
	return object{}, errMissing
}

func (s *Store) readLoose(path string) (object, error) {
	file, err := nolink.Open(path)
	if err != nil {
		return object{}, err
	}
	defer file.Close()
	s.buffer.Reset(io.LimitReader(file, maxSize))
	whole, err := s.inflate()
	if err != nil {
		return object{}, err
	}
	header, data, _ := bytes.Cut(whole, []byte{0})
	kind, _, _ := strings.Cut(string(header), " ")
	return object{kind: kind, data: data}, nil
}

// inflate decompresses what is next in the buffer.
func (s *Store) inflate() ([]byte, error) {
	var err error
	if used, ok := s.inflater.(zlib.Resetter); ok {
		err = used.Reset(s.buffer, nil)
	} else {
		s.inflater, err = zlib.NewReader(s.buffer)
	}
	if err != nil || s.work > maxWork {
		return nil, errDamaged
	}
	data, err := io.ReadAll(io.LimitReader(s.inflater, maxSize))
	s.work += len(data)
	return data, err
}
