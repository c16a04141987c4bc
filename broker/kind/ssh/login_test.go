package ssh_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/ssh/sshtest"
	"github.com/warden/warden/broker/kind/sshkey"
)

const echoes = "type = 'ssh'\nhost = '127.0.0.1'\nuser = 'deploy'\nsecret = 'deploy'\napproval = 'auto'\n" +
	"allowed_commands = ['echo hi']\n"

func (w *world) echo(presetName string) string {
	return w.caller("ssh_exec", kindtest.WithPreset(w, presetName, `{"command":"echo hi"}`))
}

func TestAJumpHostLeadsToTheServer(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	jump := sshtest.StartOpenSSH(t, []ssh.PublicKey{w.key.PublicKey()})
	text := echoes + fmt.Sprintf("port = %d\njump = ['%s']\nhost_keys = ['%s', '%s']\n",
		w.server.Port, jump.Address(), jump.KnownHost(), w.server.KnownHost())
	w.home.Add("box", text)
	expect(t, w.echo("box"), "exit status 0\n\nhi")
	expect(t, jump.Log(), "Accepted publickey")

	jump.ReplaceHostKey()
	w.home.Add("again", text)
	expect(t, w.echo("again"), "host_key_changed: "+jump.Address())
}

func TestAHostCertificateMustNameTheHostAndNotBeRevoked(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	authority := sshtest.NewKey(t, ssh.KeyAlgoED25519)
	line := func(marker string, key ssh.PublicKey) string {
		return fmt.Sprintf("'@%s [127.0.0.1]:%d %s',", marker, w.server.Port, sshkey.Line(key))
	}
	add := func(name, lines string) {
		w.home.Add(name, echoes+fmt.Sprintf("port = %d\nhost_keys = [%s]\n", w.server.Port, lines))
	}
	vouched := line("cert-authority", authority.PublicKey())
	add("box", vouched)
	add("revoked", vouched+line("revoked", w.server.HostKey))
	add("stranger", line("cert-authority", w.key.PublicKey()))
	expect(t, w.echo("box"), "host_key_changed: .*another type")
	w.server.Trust(authority, "other.example.com")
	expect(t, w.echo("box"), "host_key_changed: ")
	w.server.Trust(authority, "127.0.0.1")
	expect(t, w.echo("revoked"), "host_key_changed: ")
	expect(t, w.echo("stranger"), "host_key_changed: ")
	expect(t, w.server.Log(), "!"+sshtest.User)
	expect(t, w.echo("box"), "exit status 0")
}

func TestAUserCertificateGoesWithItsKey(t *testing.T) {
	w := newWorld(t, ssh.KeyAlgoED25519)
	authority := sshtest.NewKey(t, ssh.KeyAlgoED25519)
	w.server.Trust(authority, "127.0.0.1")
	key := sshtest.NewKey(t, ssh.KeyAlgoRSA)
	w.addSecret("certified", key.PEM)
	text := w.server.Keys() + "secret = 'certified'\napproval = 'auto'\nallowed_commands = ['echo hi']\n"
	w.home.Add("bare", text)
	expect(t, w.echo("bare"), "does not accept the credential")
	certificate := authority.Certify(t, ssh.UserCert, key.PublicKey(), sshtest.User)
	w.home.Add("box", text+"public_key = '"+sshkey.Line(certificate)+"'\n")
	expect(t, w.echo("box"), "exit status 0")
}

// fakeWorld has the preset "box" with the password "right password", for a fake server.
func fakeWorld(t *testing.T, config *ssh.ServerConfig) *world {
	t.Parallel()
	w := &world{T: t, home: kindtest.NewHome(t, kinds)}
	server := sshtest.StartFakeWith(t, func(_, _ string, channel ssh.Channel) { sshtest.Exit(channel, 0) }, config)
	w.addSecret("deploy", "right password")
	w.home.Add("box", echoes+fmt.Sprintf("port = %d\nhost_keys = ['%s']\n", server.Port, server.KnownHost()))
	w.caller = kindtest.Direct(kinds)(t, w.home.Dir)
	return w
}

func TestAPasswordAnswersAQuestion(t *testing.T) {
	ask := func(_ ssh.ConnMetadata, challenge ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		answers, err := challenge("", "", []string{"Password: "}, []bool{false})
		if err != nil || answers[0] != "right password" {
			return nil, errors.New("wrong")
		}
		return &ssh.Permissions{}, nil
	}
	w := fakeWorld(t, &ssh.ServerConfig{KeyboardInteractiveCallback: ask})
	expect(t, w.echo("box"), "exit status 0")
}

func TestAWrongPasswordIsSentOnce(t *testing.T) {
	var tries atomic.Int32
	w := fakeWorld(t, &ssh.ServerConfig{
		PasswordCallback: func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) {
			tries.Add(1)
			return nil, errors.New("wrong")
		},
		KeyboardInteractiveCallback: func(
			_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge,
		) (*ssh.Permissions, error) {
			if _, err := ask("", "", []string{"Password: "}, []bool{false}); err == nil {
				tries.Add(1)
			}
			return nil, errors.New("wrong")
		},
	})
	for range 3 {
		expect(t, w.echo("box"), "upstream_failed: .*does not accept the credential")
	}
	if tries.Load() != 1 {
		t.Errorf("the password was sent %d times", tries.Load())
	}
}

// A relayed connection can stop passing anything on, as a router does that has forgotten it.
type relayed struct {
	net.Conn
	isSilent atomic.Bool
}

func (r *relayed) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	if r.isSilent.Load() {
		return 0, err
	}
	return n, err
}

// startRelay leads to address. Each connection that it accepts is sent on the channel.
func startRelay(t *testing.T, address string) (port string, accepted chan *relayed) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	accepted = make(chan *relayed, 8)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if far, err := net.Dial("tcp", address); err == nil {
				near := &relayed{Conn: conn}
				accepted <- near
				go func() { _, _ = io.Copy(far, near) }()
				go func() { _, _ = io.Copy(near, far) }()
			}
		}
	}()
	return strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:"), accepted
}

func TestADeadKeptConnectionIsReplaced(t *testing.T) {
	for name, spoil := range map[string]func(*relayed){
		"closed": func(conn *relayed) { _ = conn.Close() },
		"silent": func(conn *relayed) { conn.isSilent.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, ssh.KeyAlgoED25519)
			port, accepted := startRelay(t, w.server.Address())
			w.home.Add("box", echoes+fmt.Sprintf("port = %s\nhost_keys = ['[127.0.0.1]:%[1]s %s']\n",
				port, sshkey.Line(w.server.HostKey)))
			expect(t, w.echo("box"), "exit status 0")
			spoil(<-accepted)
			expect(t, w.echo("box"), "exit status 0")
			if count := w.server.Connections.Load(); count != 2 {
				t.Errorf("there were %d connections", count)
			}
		})
	}
}
