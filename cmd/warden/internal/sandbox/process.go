package sandbox

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// notFound is a shell's status for a command that cannot be started.
const notFound = 127

// passedOn leaves out what is ignored at the start, as under nohup. Go keeps that for SIGHUP and SIGINT only.
var passedOn = slices.DeleteFunc(append([]os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP}, userSignals...), signal.Ignored)

func onThisTerminal(args, env []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...) //nolint:gosec // running the user's command is the job
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	return cmd
}

// passOnSignals hands on what is sent to this process. A key press has reached the command already.
func passOnSignals(send func(syscall.Signal)) (stop func()) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, passedOn...)
	done := make(chan struct{})
	go func() {
		for {
			select {
			case s := <-signals:
				if number, ok := s.(syscall.Signal); ok && (number != syscall.SIGINT && number != syscall.SIGQUIT || !hasKeyboard()) {
					send(number)
				}
			case <-done:
				return // they stay caught, so that the clean-up is not cut short
			}
		}
	}()
	return func() { close(done) }
}

func wait(cmd *exec.Cmd) Exit {
	_ = cmd.Wait() // its state says more
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	return Exit{Code: cmd.ProcessState.ExitCode()}
}

// RunWithout runs spec's command with no sandbox.
func RunWithout(spec Spec) (Exit, error) {
	cmd := onThisTerminal(spec.Command, spec.Env)
	cmd.Dir = spec.Folder
	if err := cmd.Start(); err != nil {
		return Exit{Code: notFound}, err
	}
	defer passOnSignals(func(s syscall.Signal) { _ = cmd.Process.Signal(s) })()
	return wait(cmd), nil
}

// Raise ends this process by the signal that ended the command, so that a shell's loop stops at Ctrl-C too.
// It returns for the signals that Go does not die of quietly.
func (e Exit) Raise() {
	if e.Signal != syscall.SIGINT && e.Signal != syscall.SIGTERM && e.Signal != syscall.SIGHUP && e.Signal != syscall.SIGKILL {
		return
	}
	signal.Reset(e.Signal)
	restoreDefault(e.Signal)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(e.Signal) == nil {
		time.Sleep(100 * time.Millisecond)
	}
}
