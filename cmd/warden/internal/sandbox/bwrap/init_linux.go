package bwrap

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// Init is the sandbox's first process. It does what the host asks, and exits with the command's status. The kernel
// then ends all that is left inside. Init returns only with an error.
//
// args are the numbers of the signals that are passed on, in one word, and then the command.
func Init(args []string) error {
	if os.Getpid() != 1 || len(args) < 2 {
		return errors.New("this is for `warden run` to start")
	}
	// The trap goes on this thread, so the command must be started from it.
	runtime.LockOSThread()
	// This keeps the command from tracing this process, and from taking its descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	if err := catchSignals(args[0]); err != nil {
		return err
	}
	host, err := newControl(os.NewFile(controlFD, "control"))
	if err != nil {
		return err
	}
	if err := host.send(message{Verb: ready}, nil); err != nil {
		return err
	}
	state := initState{host: host, command: args[1:]}
	for {
		request, file, err := host.receive()
		if errors.Is(err, io.EOF) { // The host has given up, and says why.
			syscall.Exit(1)
		}
		if err != nil {
			return err
		}
		if err := state.obey(request, file); err != nil {
			return err
		}
	}
}

// catchSignals catches the signals that this process has inherited as ignored. The command then gets their defaults.
func catchSignals(numbers string) error {
	for field := range strings.FieldsSeq(numbers) {
		number, err := strconv.Atoi(field)
		if err != nil {
			return err
		}
		signal.Notify(make(chan os.Signal, 1), syscall.Signal(number))
	}
	return nil
}

type initState struct {
	host    control
	command []string
	// running is nil until the command has started.
	running *os.Process
}

func (s *initState) obey(request message, file *os.File) error {
	defer file.Close()
	switch request.Verb {
	case makeSocket:
		return s.answer(newSocket(int(request.First), int(request.Second), int(request.Third)))
	case listenUnix:
		path, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		return s.answer(newUnixListener(string(path)))
	case openRoot:
		return s.answer(os.Open("/"))
	case openMounts:
		return s.answer(os.Open("/proc/self/ns/mnt"))
	case installTrap:
		program, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		return s.answer(trap.Install(program))
	case startCommand:
		return s.start(file)
	case sendSignal:
		_ = s.running.Signal(syscall.Signal(request.First)) // The command may have just ended.
		return nil
	default:
		return fmt.Errorf("unknown request %d", request.Verb)
	}
}

func (s *initState) answer(file *os.File, err error) error {
	if err == nil {
		return s.host.send(message{Verb: done}, file)
	}
	errno, _ := errors.AsType[unix.Errno](err)
	return s.host.send(message{Verb: failed, First: int32(errno)}, nil) //nolint:gosec // An errno fits.
}

func newSocket(domain, socketType, protocol int) (*os.File, error) {
	fd, err := unix.Socket(domain, socketType|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

func newUnixListener(path string) (*os.File, error) {
	socket, err := newSocket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.Bind(int(socket.Fd()), &unix.SockaddrUnix{Name: path}); err != nil {
		return nil, err
	}
	return socket, unix.Listen(int(socket.Fd()), unix.SOMAXCONN)
}

func (s *initState) start(envFile *os.File) error {
	packed, err := io.ReadAll(envFile)
	if err != nil {
		return err
	}
	env := strings.FieldsFunc(string(packed), func(r rune) bool { return r == 0 })
	for _, entry := range env {
		if path, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			_ = os.Setenv("PATH", path) // The command is looked up there. Only a NUL could make this fail.
		}
	}
	cmd := process.OnThisTerminal(s.command, env)
	if err := cmd.Start(); err != nil {
		ui.Warn(err)
		syscall.Exit(process.NotFound)
	}
	s.running = cmd.Process
	go s.reap(cmd.Process.Pid)
	return nil
}

// reap collects the sandbox's orphans until the command ends, and then exits as it did.
func (s *initState) reap(command int) {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, 0, nil) // While the command lives, only a signal makes this fail.
		if pid != command {
			continue
		}
		if status.Signaled() {
			_ = s.host.send(message{Verb: killed, First: int32(status.Signal())}, nil) //nolint:gosec // A signal fits.
		}
		syscall.Exit(process.ExitOf(status).Code)
	}
}
