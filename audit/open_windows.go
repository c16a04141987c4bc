package audit

import (
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

func openToRead(path string) (*os.File, error) {
	return openShared(path, windows.GENERIC_READ, windows.OPEN_EXISTING)
}

func openToAppend(path string) (*os.File, error) {
	// Without the right to write data anywhere, each write goes to the end.
	const appendOnly = windows.FILE_GENERIC_WRITE &^ windows.FILE_WRITE_DATA
	return openShared(path, windows.GENERIC_READ|appendOnly, windows.OPEN_ALWAYS)
}

// openShared lets any process rename or remove the file while it is open, which os.OpenFile does not.
// Rolling and pruning need that, since every running server keeps the log open.
func openShared(path string, access, disposition uint32) (*os.File, error) {
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	handle, err := windows.CreateFile(name, access, share, nil, disposition, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}
