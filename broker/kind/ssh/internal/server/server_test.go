package server_test

import (
	"context"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/server"
	"github.com/warden/warden/preset"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// quoting refuses each command, and quotes it.
type quoting struct{}

func (quoting) Serve(_ context.Context, call *server.Call) *preset.Refusal {
	return preset.InvalidRequest.Refuse("%s", call.Command)
}

func (quoting) ExplainNoShell() *preset.Refusal { return nil }

func (quoting) Refused(kind.Action, *preset.Refusal) {}

func connect(t *testing.T) *ssh.Client {
	t.Helper()
	s, err := server.New(func(error) {})
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			s.Serve(t.Context(), conn, func(string) server.Handler { return quoting{} })
		}
	}()
	client, err := ssh.Dial("tcp", listener.Addr().String(),
		&ssh.ClientConfig{HostKeyCallback: ssh.FixedHostKey(s.HostKey())})
	must(t, err)
	return client
}

func TestSessionsAreBounded(t *testing.T) {
	client := connect(t)
	for range 64 {
		_, err := client.NewSession()
		must(t, err)
	}
	if _, err := client.NewSession(); err == nil || !strings.Contains(err.Error(), "64 SSH sessions") {
		t.Fatal(err)
	}
}

func TestATunnelDeviceIsRefused(t *testing.T) {
	_, _, err := connect(t).OpenChannel("tun@openssh.com", nil)
	if err == nil || !strings.Contains(err.Error(), "cannot be forwarded") {
		t.Fatal(err)
	}
}

func TestARefusalCannotSteerATerminal(t *testing.T) {
	session, err := connect(t).NewSession()
	must(t, err)
	out, err := session.CombinedOutput("a\x1b[2J\nb")
	if string(out) != "warden: invalid_request: a [2J b\n" || err == nil {
		t.Fatalf("%q, %v", out, err)
	}
}
