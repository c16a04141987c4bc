package guard

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A bound is how much of a folder is read.
type bound struct{ files, bytes int }

var (
	// A folder beyond worthCopying would make every start slow, so it is shown read-only.
	worthCopying = bound{files: 500, bytes: 16 << 20}
	worthReading = bound{files: 20_000, bytes: 256 << 20}
)

// A treeReader reads all the files below a folder. It passes over pipes, sockets and devices.
type treeReader struct {
	root string
	left bound
	// waits is that of readFile.
	waits bool
	// isCopy lets the reader give back permissions that the command has taken away.
	isCopy bool
	// enter is told of each folder before it is read.
	enter func(name string)
	// skips says which names are left out.
	skips func(name string) bool

	// files are the result, by their paths from root.
	files map[string]Version
}

func (r *treeReader) read(name string) error {
	path := filepath.Join(r.root, name)
	folder, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_DIRECTORY)
	if isAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer folder.Close()
	r.enter(name)
	entries, err := folder.ReadDir(r.left.files + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for _, entry := range entries {
		if err := r.readEntry(filepath.Join(name, entry.Name()), entry.IsDir()); err != nil {
			return err
		}
	}
	return nil
}

func (r *treeReader) readEntry(name string, isDir bool) error {
	r.left.files--
	if r.left.files < 0 || r.left.bytes < 0 {
		return errTooLarge
	}
	if r.skips(name) {
		return nil
	}
	path := filepath.Join(r.root, name)
	if r.isCopy {
		makeReadable(path)
	}
	if isDir {
		return r.read(name)
	}
	version, err := readFile(path, r.waits)
	if errors.Is(err, errSpecial) {
		return nil
	}
	if version.Exists {
		r.files[name] = version
		r.left.bytes -= len(version.Data)
	}
	return err
}

// makeReadable gives the owner the right to read a file, or all rights to a folder.
func makeReadable(path string) {
	handle, err := openHandle(path)
	if err != nil {
		return
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil {
		return
	}
	needed := fs.FileMode(0o400)
	if info.IsDir() {
		needed = 0o700
	}
	if info.Mode()&needed != needed {
		_ = os.Chmod(procPath(handle), info.Mode()|needed) // If it fails, so does the read.
	}
}

// pruneFolders removes the folders between root and the file name that are empty.
func pruneFolders(root, name string) {
	for folder := filepath.Dir(name); folder != "."; folder = filepath.Dir(folder) {
		if removeFolder(filepath.Join(root, folder)) != nil {
			return
		}
	}
}
