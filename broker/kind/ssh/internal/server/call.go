package server

import (
	"errors"
	"io"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// refusedStatus is what ssh itself exits with when the fault is not the command's.
const refusedStatus = 255

// ErrLeft is the cause of a call's end when its program has left.
var ErrLeft = errors.New("the program has left")

// A Call is a command or a subsystem that a program has asked for. Nothing in it has been checked.
type Call struct {
	// At most one of Command and Subsystem is set.
	Command, Subsystem string
	// GitProtocol is the variable GIT_PROTOCOL, or "".
	GitProtocol string

	// A read or write can block until the program has gone, which can be long after the call's context has ended.
	Stdin          io.Reader
	Stdout, Stderr *Output

	channel ssh.Channel
	status  uint32
	signal  string
	// lineEnd has a carriage return if ssh has put its terminal in raw mode.
	lineEnd string
}

func newCall(channel ssh.Channel) *Call {
	return &Call{
		Stdin: channel, Stdout: &Output{stream: channel}, Stderr: &Output{stream: channel.Stderr()},
		channel: channel, status: refusedStatus, lineEnd: "\n",
	}
}

// Describe says what was asked for, for the log.
func (c *Call) Describe() kind.Action {
	switch {
	case c.Subsystem != "":
		return kind.Action{Verb: "subsystem", Object: c.Subsystem}
	case c.Command != "":
		return kind.Action{Verb: "exec", Object: c.Command}
	default:
		return kind.Action{Verb: "shell"}
	}
}

// Exit says how the command ended: by the signal of this name, or if that is "", with status. The program is told
// once the handler has returned, unless that returns a refusal.
func (c *Call) Exit(status int, signal string) {
	c.status = uint32(status) //nolint:gosec // It came as 32 bits.
	c.signal = signal
}

// Ping returns once the program has answered, and so has sent all that it had ready.
func (c *Call) Ping() {
	_, _ = c.channel.SendRequest("keepalive@openssh.com", true, nil) // Any answer will do.
}

// Tell has ssh print a refusal.
func (c *Call) Tell(refusal *preset.Refusal) {
	_, _ = io.WriteString(c.Stderr, sentence(refusal)+c.lineEnd) // It fails only if the program has gone.
}

// finish tells the program how its call has ended. Each step fails only if the program has gone.
func (c *Call) finish(refusal *preset.Refusal) {
	if refusal != nil {
		c.Tell(refusal)
		c.Exit(refusedStatus, "")
	}
	_ = c.channel.CloseWrite()
	if c.signal == "" {
		_, _ = c.channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{c.status}))
	} else {
		_, _ = c.channel.SendRequest("exit-signal", false, ssh.Marshal(exitSignal{Name: c.signal}))
	}
	_ = c.channel.Close()
}

// exitSignal is the payload in RFC 4254, section 6.10.
type exitSignal struct {
	Name              string
	HasDumpedCore     bool
	Message, Language string
}

// sentence returns a refusal as one line that cannot steer a terminal.
func sentence(refusal *preset.Refusal) string {
	plain := func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}
	return "warden: " + strings.Map(plain, refusal.Error())
}

// Output is one of the program's streams. It is safe for concurrent use.
type Output struct {
	mu     sync.Mutex
	stream io.Writer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stream.Write(p)
}

// Flush has nothing to do, since each write is sent at once.
func (o *Output) Flush() error { return nil }
