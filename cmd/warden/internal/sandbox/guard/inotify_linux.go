package guard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	newName   = unix.IN_CREATE | unix.IN_MOVED_TO
	lostName  = unix.IN_DELETE | unix.IN_MOVED_FROM
	anyChange = newName | lostName | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
)

// A watcher is inotify. Unlike a library's, it can be asked for all that has happened up to now, which the trap needs.
type watcher struct {
	// fd is -1 if the kernel has refused.
	fd int
	// file is fd for Go's poller.
	file *os.File
	// labels has the names under which the events of each watch are reported.
	labels map[int32][]string
	// hasGaps is set once something could not be watched. The caller must then look for itself now and then.
	hasGaps bool
	buffer  [16 << 10]byte
}

// An event is a change at a path, which begins with a watch's label. An event with no path says that some were lost.
type event struct {
	path string
	mask uint32
}

func newWatcher() *watcher {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	return &watcher{fd: fd, file: os.NewFile(uintptr(fd), "inotify"), labels: map[int32][]string{}, hasGaps: err != nil}
}

// add watches the file or folder at path, if there is one.
func (w *watcher) add(path, label string) {
	handle, err := openHandle(path)
	if err != nil {
		return
	}
	defer handle.Close()
	w.addHandle(handle, label, anyChange)
}

// addHandle reports whether the kernel has agreed.
func (w *watcher) addHandle(handle *os.File, label string, changes uint32) bool {
	watch, err := unix.InotifyAddWatch(w.fd, procPath(handle), changes|unix.IN_MASK_ADD|unix.IN_EXCL_UNLINK)
	if err != nil {
		w.hasGaps = true
		return false
	}
	key := int32(watch) //nolint:gosec // The kernel's is this size.
	if !slices.Contains(w.labels[key], label) {
		w.labels[key] = append(w.labels[key], label)
	}
	return true
}

func (w *watcher) hasEvents() bool {
	size, err := unix.IoctlGetInt(w.fd, unix.TIOCINQ)
	return err == nil && size > 0
}

// announce calls wake whenever there are events, until the watcher is closed.
func (w *watcher) announce(wake func()) {
	conn, err := w.file.SyscallConn()
	for err == nil {
		err = conn.Read(func(uintptr) bool { return w.hasEvents() })
		wake()
		time.Sleep(pause)
	}
}

// read returns the events that are there, and does not wait.
func (w *watcher) read() []event {
	if !w.hasEvents() {
		return nil
	}
	var events []event
	const maxReads = 256 // That is more than the kernel's queue, so a flood cannot keep this going.
	for range maxReads {
		size, err := unix.Read(w.fd, w.buffer[:])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			break
		}
		events = append(events, w.parse(w.buffer[:size])...)
	}
	return events
}

func (w *watcher) parse(data []byte) []event {
	var events []event
	for {
		var header unix.InotifyEvent
		size, err := binary.Decode(data, binary.NativeEndian, &header)
		if err != nil {
			return events
		}
		end := size + int(header.Len)
		name := string(bytes.TrimRight(data[size:end], "\x00"))
		data = data[end:]
		for _, label := range w.labels[header.Wd] {
			events = append(events, event{path: filepath.Join(label, name), mask: header.Mask})
		}
		if header.Mask&unix.IN_Q_OVERFLOW != 0 {
			events = append(events, event{})
		}
		if header.Mask&unix.IN_IGNORED != 0 {
			delete(w.labels, header.Wd)
		}
	}
}

// close does not wait. The last close of an inotify descriptor takes 10 to 20 ms, also at exit. So that is left to the
// kernel's collector of sockets that only hold each other.
func (w *watcher) close() {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		// These close after the file, or the collector could come first.
		defer unix.Close(pair[0])
		defer unix.Close(pair[1])
		_ = unix.Sendmsg(pair[0], []byte{0}, unix.UnixRights(w.fd, pair[1]), nil, 0) // A failure only costs time.
	}
	_ = w.file.Close() // Nothing was written.
}
