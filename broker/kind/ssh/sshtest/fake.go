package sshtest

import (
	"context"
	"fmt"
	"net"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/sshkey"
)

// Server is where a test's server listens, and how it is known.
type Server struct {
	Port    int
	HostKey ssh.PublicKey
}

// User is the one account on a test's server.
const User = "deploy"

// Address returns the server's host and port.
func (s Server) Address() string { return fmt.Sprintf("127.0.0.1:%d", s.Port) }

// KnownHost returns the server's line for known_hosts.
func (s Server) KnownHost() string {
	return fmt.Sprintf("[127.0.0.1]:%d %s", s.Port, sshkey.Line(s.HostKey))
}

// Keys returns the keys of a preset that leads to the server. They name no credential.
func (s Server) Keys() string {
	return fmt.Sprintf("type = 'ssh'\nhost = '127.0.0.1'\nport = %d\nuser = '%s'\nhost_keys = ['%s']\n",
		s.Port, User, s.KnownHost())
}

// Handler answers one command. The channel is closed after it.
type Handler func(password, command string, channel ssh.Channel)

// StartFake starts a server that takes any password, for the length of the test.
func StartFake(t testing.TB, handle Handler) Server {
	t.Helper()
	return StartFakeWith(t, handle, &ssh.ServerConfig{
		PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			return &ssh.Permissions{Extensions: map[string]string{"password": string(password)}}, nil
		},
	})
}

// StartFakeWith is StartFake with the test's own rules for a login, which must return permissions that are not nil.
func StartFakeWith(t testing.TB, handle Handler, config *ssh.ServerConfig) Server {
	t.Helper()
	hostKey := NewKey(t, ssh.KeyAlgoED25519)
	config.AddHostKey(hostKey.Signer)
	listener, port := listen(t)
	context.AfterFunc(t.Context(), func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { _ = conn.Close() })
			go serveFake(conn, config, handle)
		}
	}()
	return Server{Port: port, HostKey: hostKey.PublicKey()}
}

func listen(t testing.TB) (listener *net.TCPListener, port int) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	address, _ := listener.Addr().(*net.TCPAddr)
	return listener, address.Port
}

func serveFake(conn net.Conn, config *ssh.ServerConfig, handle Handler) {
	server, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		go serveChannel(channel, requests, server.Permissions.Extensions["password"], handle)
	}
}

func serveChannel(channel ssh.Channel, requests <-chan *ssh.Request, password string, handle Handler) {
	defer channel.Close()
	for request := range requests {
		var exec struct{ Command string }
		isExec := request.Type == "exec" && ssh.Unmarshal(request.Payload, &exec) == nil
		_ = request.Reply(isExec, nil) // This fails only if the client has gone.
		if isExec {
			go ssh.DiscardRequests(requests)
			handle(password, exec.Command, channel)
			return
		}
	}
}

// Exit says that the channel's command has ended.
func Exit(channel ssh.Channel, status uint32) {
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{status}))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
