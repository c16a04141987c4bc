// Package server is Warden's end of a program's SSH connection. It knows no preset: it turns each session into a
// [Call], and refuses all else that SSH can do.
package server

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

const (
	// maxSessions bounds memory, since a program can send 2 MiB on each before anything is read.
	maxSessions   = 64
	handshakeTime = time.Minute
	// version starts with OpenSSH's name, since only then does ssh say when nobody reads its output any more.
	version = "SSH-2.0-OpenSSH_compatible_Warden"
)

// NotAllowed is the code of a refused command, and of all that the server refuses itself.
const NotAllowed preset.Code = "command_not_allowed"

// A Server serves one run, with a host key of its own.
type Server struct {
	config  *ssh.ServerConfig
	hostKey ssh.PublicKey
	tell    func(error)
	// sessions has a token for each open session.
	sessions chan struct{}
}

// A Handler serves one connection.
type Handler interface {
	// Serve carries out a call, and returns why not if it has not called Exit. ctx ends when the program leaves.
	Serve(ctx context.Context, call *Call) *preset.Refusal
	// ExplainNoShell may return a better refusal of a shell than the server's own.
	ExplainNoShell() *preset.Refusal
	// Refused logs what the server has turned away.
	Refused(asked kind.Action, refusal *preset.Refusal)
}

// New returns a server that lets anybody in, so it must be given only the connections of the run's own programs.
// tell gives the user a refusal that ssh has no way to print.
func New(tell func(error)) (*Server, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{NoClientAuth: true, ServerVersion: version}
	// ssh would choose ChaCha20, which takes Go twice the time.
	config.Ciphers = []string{ssh.CipherAES128GCM, ssh.CipherAES256GCM, ssh.CipherAES128CTR, ssh.CipherAES256CTR}
	config.AddHostKey(signer)
	sessions := make(chan struct{}, maxSessions)
	return &Server{config: config, hostKey: signer.PublicKey(), tell: tell, sessions: sessions}, nil
}

// HostKey returns the key that programs must trust.
func (s *Server) HostKey() ssh.PublicKey { return s.hostKey }

// A connection is one program's, or a ControlMaster's.
type connection struct {
	*Server
	handler Handler
	calls   sync.WaitGroup
	// untold is a refusal that ssh could not be given a reason for. A session that follows at once is refused with it.
	untold   *preset.Refusal
	untoldAt time.Time
}

// Serve answers wire until it or ctx ends, and returns once each call has. handlerFor is given the account's name.
func (s *Server) Serve(ctx context.Context, wire net.Conn, handlerFor func(user string) Handler) {
	stop := context.AfterFunc(ctx, func() { _ = wire.Close() }) // It may be closed already.
	defer stop()
	tooSlow := time.AfterFunc(handshakeTime, func() { _ = wire.Close() })
	conn, channels, requests, err := ssh.NewServerConn(wire, s.config)
	tooSlow.Stop()
	if err != nil {
		return
	}
	c := &connection{Server: s, handler: handlerFor(conn.User())}
	defer c.calls.Wait()
	for {
		select {
		case request, isOpen := <-requests:
			if !isOpen {
				return
			}
			c.answerRequest(request)
		case offered, isOpen := <-channels:
			if !isOpen {
				return
			}
			for len(requests) > 0 { // These came first.
				c.answerRequest(<-requests)
			}
			c.answerChannel(ctx, offered)
		}
	}
}

func noForwarding(what string) *preset.Refusal {
	return NotAllowed.Refuse("%s cannot be forwarded, since nobody would see what passes; only commands can be run",
		preset.Loggable(what))
}

// answerRequest declines a request that is for the whole connection. Most only ask whether it is alive.
func (c *connection) answerRequest(request *ssh.Request) {
	if request.Type == "tcpip-forward" || request.Type == "streamlocal-forward@openssh.com" {
		c.untold = noForwarding("a port or socket of the server's")
		c.untoldAt = time.Now()
		c.handler.Refused(kind.Action{Verb: "forward", Object: request.Type}, c.untold)
		c.tell(errors.New(c.untold.Reason)) // With -N, no session follows.
	}
	_ = request.Reply(false, nil) // This fails only if the program has gone.
}

func (c *connection) answerChannel(ctx context.Context, offered ssh.NewChannel) {
	if offered.ChannelType() != "session" {
		asked := kind.Action{Verb: "forward", Object: kind.Mention(offered.ChannelType())}
		c.reject(offered, asked, noForwarding("a connection"))
		return
	}
	select {
	case c.sessions <- struct{}{}:
	default:
		c.reject(offered, kind.Action{Verb: "session"},
			preset.TooLarge.Refuse("the command has %d SSH sessions open, which is the most", maxSessions))
		return
	}
	s := &session{handler: c.handler}
	if time.Since(c.untoldAt) < time.Second { // A later one is from another of a ControlMaster's clients.
		s.refusal = c.untold
	}
	c.untold = nil
	c.calls.Go(func() {
		defer func() { <-c.sessions }()
		s.serve(ctx, offered)
	})
}

func (c *connection) reject(offered ssh.NewChannel, asked kind.Action, refusal *preset.Refusal) {
	c.handler.Refused(asked, refusal)
	_ = offered.Reject(ssh.Prohibited, sentence(refusal)) // This fails only if the program has gone.
}
