package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// On the control socket, Warden sends signals in. The helper inside sends started, and later the signal that killed the command, if one did.
const (
	controlFD = 3
	started   = 0
)

// Check says whether a sandbox can be had.
func Check() error {
	if _, err := exec.LookPath("bwrap"); err != nil {
		return fmt.Errorf("%w: bubblewrap is not installed", ErrUnavailable)
	}
	_, err := filter()
	return err
}

// Run runs spec's command in a sandbox, on this process's terminal.
func Run(spec Spec) (Exit, error) {
	scratch, err := os.MkdirTemp(filepath.Dir(spec.Shared), "mounts")
	if err != nil {
		return Exit{}, err
	}
	binary, err := os.Executable()
	if err != nil {
		return Exit{}, err
	}
	p, err := newPlan(spec, binary, scratch)
	if err != nil {
		return Exit{}, err
	}
	control, files, err := descriptors()
	if err != nil {
		return Exit{}, err
	}
	defer control.Close()
	cmd := onThisTerminal(slices.Concat(
		[]string{"bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--seccomp", "4"}, p.args(),
		[]string{"--chdir", resolve(spec.Folder), "--", binary, InsideCommand, signalNumbers(passedOn), strings.Join(spec.Forward, " ")}, spec.Command,
	), insideEnv(spec.Env))
	cmd.ExtraFiles = files

	// Ctrl-C goes to the whole group. bubblewrap inherits this, or it would die of it and take the command along.
	signal.Ignore(passedOn...)
	err = cmd.Start()
	stop := passOnSignals(func(s syscall.Signal) { _, _ = control.Write([]byte{byte(s)}) }) //nolint:gosec // a signal's number fits
	defer stop()
	for _, file := range files {
		_ = file.Close()
	}
	if err != nil {
		return Exit{}, err
	}
	exit := wait(cmd)
	news, _ := io.ReadAll(io.LimitReader(control, 2))
	if exit.Notes = p.guard.sweep(); len(news) == 0 {
		return exit, fmt.Errorf("%w: bubblewrap could not make one", ErrUnavailable)
	}
	// The command could write here too, so it only confirms what the status says.
	if len(news) == 2 && 128+int(news[1]) == exit.Code {
		exit.Signal = syscall.Signal(news[1])
	}
	return exit, nil
}

// signalNumbers is for the helper, which inherits every signal as ignored and cannot tell which were so before.
func signalNumbers(signals []os.Signal) string {
	var numbers []string
	for _, s := range signals {
		number, _ := s.(syscall.Signal)
		numbers = append(numbers, strconv.Itoa(int(number)))
	}
	return strings.Join(numbers, " ")
}

// restoreDefault undoes Run's Ignore, which is what Go's own Reset goes back to.
func restoreDefault(s os.Signal) {
	const maskSize = 8
	var byDefault [4]uint64
	number, _ := s.(syscall.Signal)
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&byDefault)), 0, maskSize, 0, 0) //nolint:gosec // a zeroed sigaction
}

// descriptors returns our end of the control socket, and the other end with the filter for bubblewrap.
func descriptors() (control *os.File, passed []*os.File, err error) {
	program, err := filter()
	if err != nil {
		return nil, nil, err
	}
	pair, noPair := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	reader, writer, noPipe := os.Pipe()
	if err := cmp.Or(noPair, noPipe); err != nil {
		return nil, nil, err
	}
	_, err = writer.Write(program)
	return os.NewFile(uintptr(pair[0]), "control"), []*os.File{os.NewFile(uintptr(pair[1]), "control"), reader}, errors.Join(err, writer.Close())
}

// insideEnv drops what points out of the sandbox, and moves the caches that are not under ~/.cache.
func insideEnv(env []string) []string {
	outside := append(strings.Fields("DBUS_SESSION_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY TMUX DOCKER_HOST GPG_AGENT_INFO XDG_CACHE_HOME GOCACHE"), credentialVariables...)
	env = slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(outside, name)
	})
	home, _ := os.UserHomeDir()
	return append(env, "npm_config_cache="+filepath.Join(home, ".cache", "npm"), "GOMODCACHE="+filepath.Join(home, ".cache", "go-mod"))
}
