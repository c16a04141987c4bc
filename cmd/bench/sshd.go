package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"
)

const sshUser = "deploy"

const sshdConfig = `ListenAddress 127.0.0.1:%[2]d
HostKey %[1]s/host
AuthorizedKeysFile %[1]s/user.pub
PidFile none
StrictModes no
`

// An sshServer is a real OpenSSH on the loopback. Its folder has the keys "host" and "user", and is the account's home.
type sshServer struct {
	*rig
	folder string
	port   int
}

// startSSHServer starts a daemon that listens by itself, so that its sockets have the options that they have in real
// use. It runs in a user namespace with a made-up account.
func (r *rig) startSSHServer() sshServer {
	s := sshServer{rig: r, folder: filepath.Join(r.dir, "sshd"), port: r.freePort()}
	r.must(os.Mkdir(s.folder, 0o700))
	for _, name := range []string{"host", "user"} {
		r.run(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.path(name)))
	}
	s.write("passwd", fmt.Appendf(nil, "%s:x:1000:1000::%s:/bin/sh\n", sshUser, s.folder))
	s.write("config", fmt.Appendf(nil, sshdConfig, s.folder, s.port))
	s.write("known_hosts", fmt.Appendf(nil, "[127.0.0.1]:%d %s", s.port, s.read("host.pub")))

	program, err := exec.LookPath("sshd")
	r.must(err)
	r.startUntilClose(exec.Command("bwrap", "--unshare-user", "--unshare-pid", "--uid", "1000", "--gid", "1000",
		"--dev-bind", "/", "/", "--die-with-parent", "--ro-bind", s.path("passwd"), "/etc/passwd",
		// Some builds close every possible descriptor before each command, so the limit is a service's usual one.
		"prlimit", "--nofile=1024",
		program, "-D", "-f", s.path("config"), "-E", s.path("log")))
	r.awaitListener("tcp", s.address())
	return s
}

func (s sshServer) address() string { return fmt.Sprintf("127.0.0.1:%d", s.port) }

func (s sshServer) path(name string) string { return filepath.Join(s.folder, name) }

func (s sshServer) write(name string, data []byte) { s.must(os.WriteFile(s.path(name), data, 0o600)) }

func (s sshServer) read(name string) []byte {
	data, err := os.ReadFile(s.path(name))
	s.must(err)
	return data
}

// dial logs in with the library's defaults.
func (s sshServer) dial() *ssh.Client {
	key, err := ssh.ParsePrivateKey(s.read("user"))
	s.must(err)
	hostKey, err := ssh.ParsePrivateKey(s.read("host"))
	s.must(err)
	client, err := ssh.Dial("tcp", s.address(), &ssh.ClientConfig{
		User:            sshUser,
		Auth:            []ssh.AuthMethod{ssh.PublicKeys(key)},
		HostKeyCallback: ssh.FixedHostKey(hostKey.PublicKey()),
	})
	s.must(err)
	s.Cleanup(func() { _ = client.Close() })
	return client
}

// ssh returns OpenSSH's client, which shares the connection of the one that was started with -M.
func (s sshServer) ssh(args ...string) *exec.Cmd {
	options := []string{
		"-F", "none", "-S", s.path("master"), "-i", s.path("user"), "-p", fmt.Sprint(s.port),
		"-o", "UserKnownHostsFile=" + s.path("known_hosts"), "-o", "IdentityAgent=none", "-o", "BatchMode=yes",
		sshUser + "@127.0.0.1",
	}
	return exec.Command("ssh", append(options, args...)...)
}

func (s sshServer) startControlMaster() {
	s.startUntilClose(s.ssh("-M", "-N"))
	s.awaitListener("unix", s.path("master"))
}

func (r *rig) startUntilClose(cmd *exec.Cmd) {
	r.must(cmd.Start())
	r.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func (r *rig) freePort() int {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	r.must(err)
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	return address.Port
}

func (r *rig) awaitListener(network, address string) {
	for range 500 {
		if conn, err := net.Dial(network, address); err == nil {
			r.must(conn.Close())
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	r.Fatalf("nothing listens on %s", address)
}
