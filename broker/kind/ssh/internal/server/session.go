package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// A session is one channel, from its first request to its close.
type session struct {
	handler Handler
	call    *Call
	// refusal is for the first thing asked that cannot be had. It is given in place of the command's output, since
	// ssh prints no reason for a request that fails.
	refusal *preset.Refusal

	hasStarted bool
	running    sync.WaitGroup
}

// serve returns once the channel has closed, and its call has returned.
func (s *session) serve(ctx context.Context, offered ssh.NewChannel) {
	channel, requests, err := offered.Accept()
	if err != nil {
		return
	}
	s.call = newCall(channel)
	ctx, leave := context.WithCancelCause(ctx)
	defer s.running.Wait()
	defer leave(ErrLeft)
	for request := range requests {
		isStart := !s.hasStarted && slices.Contains([]string{"exec", "subsystem", "shell"}, request.Type)
		switch {
		case request.Type == "eow@openssh.com": // The output has nowhere to go. So says a ControlMaster's client too.
			leave(ErrLeft)
		case !s.hasStarted:
			s.note(request)
		}
		// If a terminal were declined, ssh would leave before it had been told why.
		_ = request.Reply(isStart || request.Type == "pty-req", nil) // This fails only if the program has gone.
		if isStart {
			s.hasStarted = true
			s.running.Go(func() { s.run(ctx) })
		}
	}
}

// note takes in a request that comes before the start, or is the start.
func (s *session) note(request *ssh.Request) {
	// Each payload that is read begins with a string, which for a variable is followed by its value.
	var payload struct {
		Text string
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(request.Payload, &payload) // An empty text is refused later.
	switch request.Type {
	case "exec":
		s.call.Command = payload.Text
	case "subsystem":
		s.call.Subsystem = payload.Text
	case "env":
		s.noteVariable(payload.Text, payload.Rest)
	case "shell":
		// This says more than the refusal of the terminal that comes with a shell.
		s.refusal = cmp.Or(s.handler.ExplainNoShell(), NotAllowed.Refuse(
			"there is no shell, since nobody would see what is typed; give a command, as in `ssh HOST uptime`"))
	case "pty-req":
		s.call.lineEnd = "\r\n"
		s.refuse(NotAllowed.Refuse("there is no terminal, since nobody would see what is typed; leave out -t"))
	case "auth-agent-req@openssh.com", "auth-agent-req", "agent-req":
		s.refuse(noForwarding("an agent"))
	case "x11-req":
		s.refuse(noForwarding("a display"))
	}
}

func (s *session) noteVariable(name string, encodedValue []byte) {
	var value struct{ Text string }
	switch {
	case name == "GIT_PROTOCOL" && ssh.Unmarshal(encodedValue, &value) == nil:
		s.call.GitProtocol = value.Text
	case !isSentUnasked(name):
		s.refuse(NotAllowed.Refuse("the variable %s cannot be sent, since no question would show it",
			kind.Mention(name)))
	}
}

// isSentUnasked knows the variables that systems have ssh offer to every server. They are declined, as they are by a
// server that is not set up for them.
func isSentUnasked(name string) bool {
	return strings.HasPrefix(name, "LC_") ||
		slices.Contains([]string{"LANG", "LANGUAGE", "XMODIFIERS", "COLORTERM", "NO_COLOR"}, name)
}

func (s *session) refuse(refusal *preset.Refusal) {
	if s.refusal == nil {
		s.refusal = refusal
	}
}

func (s *session) run(ctx context.Context) {
	if s.refusal != nil {
		s.handler.Refused(s.call.Describe(), s.refusal)
		s.call.finish(s.refusal)
		return
	}
	s.call.finish(s.handler.Serve(ctx, s.call))
}
