// Package process runs the user's command on Warden's own terminal, so that signals and the exit status behave as
// they would without Warden.
package process

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// NotFound is a shell's status for a command that cannot be started.
	NotFound = 127
	// SignalBase is what a shell adds to a signal's number to make a status of it.
	SignalBase = 128
)

// Exit is how a command ended.
type Exit struct {
	Code int
	// Signal is nil unless one killed the command.
	Signal os.Signal
}

// ExitOf returns the exit that status describes.
func ExitOf(status syscall.WaitStatus) Exit {
	if status.Signaled() {
		return Exit{Code: SignalBase + int(status.Signal()), Signal: status.Signal()}
	}
	return Exit{Code: status.ExitStatus()}
}

// OnThisTerminal returns a command that has this process's stdin, stdout and stderr.
func OnThisTerminal(args, env []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...) //nolint:gosec // Running the user's command is the job.
	cmd.Env = env
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd
}

// Wait waits for a command that has been started.
func Wait(cmd *exec.Cmd) Exit {
	_ = cmd.Wait() // Its state says more.
	status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
	return ExitOf(status)
}

// Run runs a command in folder, with no sandbox.
func Run(args, env []string, folder string) (Exit, error) {
	cmd := OnThisTerminal(args, env)
	cmd.Dir = folder
	// A signal that came between the start and this would end Warden, and leave the command running.
	signals := CatchSignals()
	if err := cmd.Start(); err != nil {
		return Exit{Code: NotFound}, err
	}
	stop := signals.PassOn(func(s syscall.Signal) { _ = cmd.Process.Signal(s) })
	defer stop()
	return Wait(cmd), nil
}

// Raise ends this process by the signal that ended the command, so that a shell's loop stops at Ctrl-C too.
// It returns for the signals that Go does not die of quietly.
func (e Exit) Raise() {
	switch e.Signal {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL:
	default:
		return
	}
	signal.Reset(e.Signal)
	restoreDefault(e.Signal)
	self, err := os.FindProcess(os.Getpid())
	if err == nil && self.Signal(e.Signal) == nil {
		time.Sleep(100 * time.Millisecond) // Another thread may take the signal.
	}
}
