package remotefs

import (
	"errors"
	"io"

	"github.com/pkg/sftp"
)

// File is a regular file that is open for reading. What it gives has not been scrubbed.
type File struct {
	file *sftp.File
	// Size is what the server said at the start. A log grows past it, and the files of /proc all say 0.
	Size int64
}

// Open opens a regular file. The caller must close it.
func (f *FS) Open(name string) (*File, error) {
	size, err := f.findRegular(name)
	if err != nil {
		return nil, err
	}
	file, err := f.client.Open(name)
	if err != nil {
		return nil, err
	}
	// SFTP cannot open a file without following links, so this looks for one that has come meanwhile.
	if _, err := f.findRegular(name); err != nil {
		_ = file.Close() // Nothing was read.
		return nil, err
	}
	return &File{file: file, Size: size}, nil
}

func (f *FS) findRegular(name string) (size int64, err error) {
	info, err := f.find(name, FollowLast)
	if err != nil {
		return 0, err
	}
	return info.Size(), checkRegular(name, info)
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// From returns a reader that starts at offset. Several can be in use at once.
func (f *File) From(offset int64) io.Reader { return &fileReader{f, offset} }

type fileReader struct {
	*File
	offset int64
}

// packetBytes is the most that every server takes or gives in one request.
const packetBytes = 32 << 10

func (r *fileReader) Read(p []byte) (int, error) {
	// A long read is many requests at once, which are wasted past the end.
	p = p[:min(int64(len(p)), max(r.Size-r.offset, packetBytes))]
	n, err := r.file.ReadAt(p, r.offset)
	r.offset += int64(n)
	// A lost connection can wrap io.EOF too, and must not pass for the end of the file.
	if errors.Is(err, sftp.ErrSSHFxConnectionLost) {
		return n, sftp.ErrSSHFxConnectionLost
	}
	// The library takes a short answer within a long read for the end of the file. The next read tells.
	if errors.Is(err, io.EOF) && n > 0 && len(p) > packetBytes {
		return n, nil
	}
	return n, err
}
