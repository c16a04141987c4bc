package process

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// PassedOn are the signals that go on to the command. One that is ignored at the start, as under nohup, is left out.
// Go keeps that state for SIGHUP and SIGINT only.
var PassedOn = slices.DeleteFunc(
	append([]os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP}, userSignals...),
	signal.Ignored,
)

// Caught holds the signals that this process has been sent.
type Caught chan os.Signal

// CatchSignals keeps the signals in PassedOn from ending this process. They stay caught for good, so that the clean-up
// after a command is not cut short.
func CatchSignals() Caught {
	caught := make(Caught, 8)
	signal.Notify(caught, PassedOn...)
	return caught
}

// PassOn calls send for each signal, until stop is called.
func (c Caught) PassOn(send func(syscall.Signal)) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case s := <-c:
				number, _ := s.(syscall.Signal)
				if !isKeyPress(number) {
					send(number)
				}
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}

// isKeyPress reports whether s is likely from the terminal, which has sent it to the command already.
func isKeyPress(s syscall.Signal) bool {
	return (s == syscall.SIGINT || s == syscall.SIGQUIT) && hasKeyboard()
}
