package bwrap

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// nsenterPaths are where systems keep nsenter. PATH is not used, since it may lead to a folder that a run can write.
var nsenterPaths = []string{"/usr/bin/nsenter", "/bin/nsenter", "/run/current-system/sw/bin/nsenter"}

// These are the descriptors that the mounter inherits.
const (
	mountNamespaceFD = 3 + iota
	userNamespaceFD
	binaryFD
)

// A mountRequest binds the host's Source on the sandbox's Target. With no Source, it takes away what is on Target.
type mountRequest struct {
	Source, Target string
	ReadOnly       bool
}

// A Mounter changes the mounts of a sandbox that is running. Only one goroutine at a time may use it.
//
// That takes a process in the user namespace that owns the sandbox's. A Go program cannot enter one, so nsenter starts
// Warden in there, as [ServeMounts]. The command cannot see that process.
type Mounter struct {
	// Root is the sandbox's root folder.
	Root *os.File
	// Namespace tells its mount namespace from others.
	Namespace fs.FileInfo
	namespace *os.File

	// input is nil until the process has started.
	input    io.Closer
	requests *gob.Encoder
	answers  *gob.Decoder
}

// Mounter returns the sandbox's mounter, which starts no process until it is needed. The caller must close it.
func (b *Box) Mounter() (*Mounter, error) {
	root, err := b.ask(message{Verb: openRoot}, nil)
	if err != nil {
		return nil, err
	}
	namespace, err := b.ask(message{Verb: openMounts}, nil)
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	info, err := namespace.Stat()
	if err != nil {
		return nil, errors.Join(err, root.Close(), namespace.Close())
	}
	return &Mounter{Root: root, Namespace: info, namespace: namespace}, nil
}

// Kill ends all that runs in the sandbox.
func (b *Box) Kill() {
	_ = b.bubblewrap.Process.Kill() // It fails only if the sandbox has ended.
}

// Start starts the process, unless it runs. From then on, a sandbox that is made within this one gets new mounts too.
func (m *Mounter) Start() error {
	if m.input != nil {
		return nil
	}
	ownerFD, err := unix.IoctlRetInt(int(m.namespace.Fd()), unix.NS_GET_USERNS)
	if err != nil {
		return fmt.Errorf("the sandbox's owner is not known: %w", err)
	}
	owner := os.NewFile(uintptr(ownerFD), "owner")
	defer owner.Close()
	binary, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer binary.Close()
	cmd, err := mounterCommand(owner)
	if err != nil {
		return err
	}
	cmd.ExtraFiles = []*os.File{m.namespace, owner, binary}
	return m.start(cmd)
}

func mounterCommand(owner *os.File) (*exec.Cmd, error) {
	inherited := func(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }
	ownerInfo, err := owner.Stat()
	if err != nil {
		return nil, err
	}
	if own, err := os.Stat("/proc/self/ns/user"); err == nil && os.SameFile(own, ownerInfo) {
		return &exec.Cmd{Path: inherited(binaryFD), Args: []string{"warden", MountCommand}}, nil
	}
	nsenter, err := findNsenter()
	if err != nil {
		return nil, err
	}
	enter := "--user=" + inherited(userNamespaceFD)
	args := []string{"nsenter", "--preserve-credentials", enter, "--", inherited(binaryFD), MountCommand}
	return &exec.Cmd{Path: nsenter, Args: args}, nil
}

func findNsenter() (string, error) {
	for _, path := range nsenterPaths {
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	return "", errors.New("nsenter is not installed; install your system's package `util-linux`")
}

func (m *Mounter) start(cmd *exec.Cmd) error {
	cmd.Env = []string{}
	cmd.Dir = "/"
	cmd.SysProcAttr = &unix.SysProcAttr{Setsid: true} // The terminal's signals must not end it.
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // A request tells if it has failed.
	m.requests = gob.NewEncoder(input)
	m.answers = gob.NewDecoder(output)
	if err := m.awaitAnswer(); err != nil {
		return errors.Join(err, input.Close())
	}
	m.input = input
	return nil
}

func (m *Mounter) awaitAnswer() error {
	var failure string
	if err := m.answers.Decode(&failure); err != nil {
		return fmt.Errorf("the sandbox's namespace cannot be entered: %w", err)
	}
	if failure != "" {
		return errors.New(failure)
	}
	return nil
}

func (m *Mounter) ask(request mountRequest) error {
	if err := m.Start(); err != nil {
		return err
	}
	if err := m.requests.Encode(request); err != nil {
		return err
	}
	return m.awaitAnswer()
}

// Bind shows the host's source at the sandbox's target, which must exist. It follows no link in either.
func (m *Mounter) Bind(source, target string, readOnly bool) error {
	return m.ask(mountRequest{Source: source, Target: target, ReadOnly: readOnly})
}

// Unbind takes away the uppermost mount at target.
func (m *Mounter) Unbind(target string) error { return m.ask(mountRequest{Target: target}) }

// Close lets the process end.
func (m *Mounter) Close() {
	// Nothing was written that a close could lose.
	_ = m.Root.Close()
	_ = m.namespace.Close()
	if m.input != nil {
		_ = m.input.Close()
	}
}

// ServeMounts is the process of a Mounter. It answers each request with a failure, or with "".
func ServeMounts() error {
	// Only this thread changes its mount namespace.
	runtime.LockOSThread()
	requests := gob.NewDecoder(os.Stdin)
	answers := gob.NewEncoder(os.Stdout)
	hostMounts, err := prepareMounts()
	for {
		var failure string
		if err != nil {
			failure = err.Error()
		}
		if err := answers.Encode(failure); err != nil {
			return err
		}
		var request mountRequest
		if err := requests.Decode(&request); err != nil {
			return err
		}
		if request.Source == "" {
			err = unbind(request.Target)
		} else {
			err = bind(hostMounts, request)
		}
	}
}

// prepareMounts enters the sandbox. It returns a copy of the host's mount namespace, from which this process may bind.
func prepareMounts() (int, error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return -1, os.NewSyscallError("unshare", err)
	}
	hostMounts, err := unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY, 0)
	if err != nil {
		return -1, os.NewSyscallError("open", err)
	}
	if err := unix.Setns(mountNamespaceFD, unix.CLONE_NEWNS); err != nil {
		return -1, os.NewSyscallError("setns", err)
	}
	// A nested sandbox then receives mounts. It cannot send any, and nor can this one to the host.
	return hostMounts, os.NewSyscallError("mount", unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
}

// openIn enters a mount namespace, and opens path there. It follows no link.
func openIn(namespace int, path string) (int, error) {
	if err := unix.Setns(namespace, unix.CLONE_NEWNS); err != nil {
		return -1, os.NewSyscallError("setns", err)
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH, Resolve: unix.RESOLVE_NO_SYMLINKS})
	return fd, os.NewSyscallError("openat2", err)
}

func bind(hostMounts int, request mountRequest) error {
	source, err := openIn(hostMounts, request.Source)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	tree, err := unix.OpenTree(source, "", unix.OPEN_TREE_CLONE|unix.AT_EMPTY_PATH)
	if err != nil {
		return os.NewSyscallError("open_tree", err)
	}
	defer unix.Close(tree)
	attributes := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV, Propagation: unix.MS_PRIVATE}
	if request.ReadOnly {
		attributes.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &attributes); err != nil {
		return os.NewSyscallError("mount_setattr", err)
	}
	target, err := openIn(mountNamespaceFD, request.Target)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	const byDescriptors = unix.MOVE_MOUNT_F_EMPTY_PATH | unix.MOVE_MOUNT_T_EMPTY_PATH
	return os.NewSyscallError("move_mount", unix.MoveMount(tree, "", target, "", byDescriptors))
}

func unbind(target string) error {
	folder, err := openIn(mountNamespaceFD, filepath.Dir(target))
	if err != nil {
		return err
	}
	defer unix.Close(folder)
	if err := unix.Fchdir(folder); err != nil {
		return os.NewSyscallError("fchdir", err)
	}
	return os.NewSyscallError("umount", unix.Unmount(filepath.Base(target), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW))
}
