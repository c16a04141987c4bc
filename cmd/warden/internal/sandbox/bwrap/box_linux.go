package bwrap

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/process"
	"github.com/warden/warden/cmd/warden/internal/sandbox/trap"
)

// Spec describes one sandbox.
type Spec struct {
	// Plan must show Binary, and must have sandbox.Dir as an empty folder. Its private folders must be furnished.
	Plan *sandbox.Plan
	// Pins are folders of the host's that the command must not rename, with each before those in it.
	Pins []string
	// Binary is Warden's own program.
	Binary string
	// Folder is where Command starts.
	Folder  string
	Command []string
}

// A Box is a sandbox that has been made. Its command waits for Run.
type Box struct {
	bubblewrap *exec.Cmd
	signals    process.Caught
	// trapEnded is nil until a trap is installed, and is closed when it has served its last call.
	trapEnded chan struct{}

	// asking lets one goroutine at a time read from init.
	asking sync.Mutex
	init   control
	// killedBy is the signal that ended the command, or 0.
	killedBy syscall.Signal
}

// Open makes a sandbox on this process's terminal. The caller must close it.
func Open(spec Spec) (*Box, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	box := &Box{}
	box.init, err = newControl(os.NewFile(uintptr(pair[0]), "control"))
	if err != nil {
		return nil, err
	}
	if err := box.start(spec, os.NewFile(uintptr(pair[1]), "control")); err != nil {
		_ = box.init.conn.Close() // The first error says more.
		return nil, err
	}
	if first, _, _ := box.init.receive(); first.Verb != ready {
		box.Close()
		if err := Probe(); err != nil {
			return nil, err
		}
		return nil, errors.New("bubblewrap could not make this sandbox; --explain prints its plan")
	}
	if err := box.verify(spec.Plan); err != nil {
		box.Close()
		return nil, err
	}
	return box, nil
}

// start starts bubblewrap, and closes initsEnd.
func (b *Box) start(spec Spec, initsEnd *os.File) error {
	var v invocation
	defer v.closeFiles()
	v.inherit(initsEnd) // The first file becomes controlFD.
	if err := keepInheritedOut(); err != nil {
		return err
	}
	program, err := filter()
	if err != nil {
		return err
	}
	programFile, err := inMemory(program)
	if err != nil {
		return err
	}
	v.add("bwrap", "--unshare-all", "--as-pid-1", "--die-with-parent", "--cap-drop", "ALL")
	v.add("--seccomp", v.inherit(programFile))
	v.addPins(spec.Pins)
	if err := v.addMounts(spec.Plan); err != nil {
		return err
	}
	v.add("--chdir", spec.Folder, "--", spec.Binary, InitCommand, signalNumbers())
	v.add(spec.Command...)

	// The environment is empty, so that no process inside ever holds the user's own.
	b.bubblewrap = process.OnThisTerminal(v.args, []string{})
	b.bubblewrap.ExtraFiles = v.files
	// Ctrl-C goes to the whole group. bubblewrap inherits this, or it would die of it and take the command along.
	signal.Ignore(process.PassedOn...)
	err = b.bubblewrap.Start()
	b.signals = process.CatchSignals()
	return err
}

// signalNumbers is for Init, which inherits every signal as ignored and cannot tell which were so before.
func signalNumbers() string {
	var numbers []string
	for _, s := range process.PassedOn {
		number, _ := s.(syscall.Signal)
		numbers = append(numbers, strconv.Itoa(int(number)))
	}
	return strings.Join(numbers, " ")
}

// ask sends a request to Init, and returns the file in its answer.
func (b *Box) ask(request message, file *os.File) (*os.File, error) {
	b.asking.Lock()
	defer b.asking.Unlock()
	if err := b.init.send(request, file); err != nil {
		return nil, err
	}
	return b.awaitAnswerLocked()
}

func (b *Box) awaitAnswerLocked() (*os.File, error) {
	for {
		answer, file, err := b.init.receive()
		switch {
		case err != nil:
			return nil, err
		case answer.Verb == killed:
			b.killedBy = syscall.Signal(answer.First)
		case answer.Verb == failed:
			return nil, unix.Errno(answer.First) //nolint:gosec // An errno is positive.
		default:
			return file, nil
		}
	}
}

// Socket returns a new socket that belongs to the sandbox's network, whoever binds or connects it.
func (b *Box) Socket(domain, socketType, protocol int32) (*os.File, error) {
	return b.ask(message{Verb: makeSocket, First: domain, Second: socketType, Third: protocol}, nil)
}

// Listen returns a listener on a new Unix socket at a path in the sandbox.
func (b *Box) Listen(path string) (*net.UnixListener, error) {
	pathFile, err := inMemory([]byte(path))
	if err != nil {
		return nil, err
	}
	file, err := b.ask(message{Verb: listenUnix}, pathFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	listener, err := net.FileListener(file)
	unixListener, _ := listener.(*net.UnixListener) // It is nil only after an error.
	return unixListener, err
}

// Trap lets handlers answer the command's calls. It may be called once, before Run. If the kernel refuses, the
// sandbox still works, and no call is trapped.
func (b *Box) Trap(handlers []trap.Handler, warn func(error)) error {
	if err := trap.CanInspect(b.bubblewrap.Process.Pid); err != nil {
		return err
	}
	program, err := trap.Program(handlers)
	if err != nil {
		return err
	}
	programFile, err := inMemory(program)
	if err != nil {
		return err
	}
	listener, err := b.ask(message{Verb: installTrap}, programFile)
	if err != nil {
		return err
	}
	b.trapEnded = make(chan struct{})
	go func() {
		defer close(b.trapEnded)
		if err := trap.Serve(listener, handlers); err != nil {
			warn(fmt.Errorf("the command's system calls are no longer answered: %w", err))
		}
	}()
	return nil
}

// Run runs the command with env. When it returns, no process is left in the sandbox.
func (b *Box) Run(env []string) (process.Exit, error) {
	envFile, err := inMemory([]byte(strings.Join(env, "\x00")))
	if err != nil {
		return process.Exit{}, err
	}
	if err := b.init.send(message{Verb: startCommand}, envFile); err != nil {
		return process.Exit{}, err
	}
	stop := b.signals.PassOn(func(s syscall.Signal) {
		// It fails only if the command has ended.
		_ = b.init.send(message{Verb: sendSignal, First: int32(s)}, nil) //nolint:gosec // A signal's number fits.
	})
	defer stop()
	exit := process.Wait(b.bubblewrap)

	b.asking.Lock()
	defer b.asking.Unlock()
	_, _ = b.awaitAnswerLocked() // This reads Init's last words, up to the socket's end.
	if b.killedBy != 0 {
		exit.Signal = b.killedBy
	}
	return exit, nil
}

// Close ends the sandbox, if Run has not. When it returns, no handler is running.
func (b *Box) Close() {
	_ = b.init.conn.Close() // Init exits when it reads the end.
	if b.bubblewrap.ProcessState == nil {
		process.Wait(b.bubblewrap)
	}
	if b.trapEnded != nil {
		<-b.trapEnded
	}
}
