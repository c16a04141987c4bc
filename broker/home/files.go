package home

import (
	"fmt"
	"io"
	"os"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/warden/warden/preset/tomlfile"
)

// On Windows a file cannot be replaced or removed while another process reads it, nor be read while it is being
// replaced. So the files that servers read go through robustio, which waits that out.

// checkRegular refuses a pipe or device, whose reading could block for ever.
func checkRegular(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	return nil
}

func readRegular(path string) ([]byte, error) {
	if err := checkRegular(path); err != nil {
		return nil, err
	}
	return robustio.ReadFile(path)
}

// readSmall reads a file that people edit. It refuses one that is past the limit for such files.
func readSmall(path string) ([]byte, error) { return ReadLimited(path, tomlfile.MaxSize) }

// ReadLimited reads a file that anyone may have put at path. It refuses a pipe, a device, and a file of more than
// maxBytes, which must be a whole number of MiB.
func ReadLimited(path string, maxBytes int) ([]byte, error) {
	if err := checkRegular(path); err != nil {
		return nil, err
	}
	// The size on record is not enough: a repository can bring a link to a file in /proc that claims to be empty.
	data, err := readAtMost(path, int64(maxBytes)+1)
	if robustio.IsEphemeralError(err) {
		data, err = robustio.ReadFile(path)
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxBytes>>20)
	}
	return data, err
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// statOrNil returns the status of the file at path, or nil if it cannot be found.
func statOrNil(path string) os.FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	return info
}

// unchanged reports whether two looks at a path found the same file, untouched. A nil look found no file.
func unchanged(before, now os.FileInfo) bool {
	if before == nil || now == nil {
		return before == nil && now == nil
	}
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}
