package main

import (
	"bytes"
	"fmt"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/keychain/keychaintest"
)

// outputSizes are the outputs that are timed, each with its number of calls in a round.
var outputSizes = []struct {
	name         string
	bytes, calls int
}{
	{"1 KiB", 1 << 10, 20},
	{"1 MiB", 1 << 20, 10},
}

// benchSSH times a repeated ssh_exec beside two clients that keep their connection and check nothing.
func (r *rig) benchSSH() {
	server := r.startSSHServer()
	server.startControlMaster()
	bare := server.dial()
	warden := r.connect(r.newSSHUser(server).warden("mcp"))
	defer warden.close()

	r.row("ssh_exec, ms", "x/crypto/ssh", "ControlMaster", "warden", "ratio", "ratio")
	for _, size := range outputSizes {
		want := r.api.body(size.bytes)
		for _, sort := range []string{"read", "write"} {
			file := fmt.Sprint(sort, size.bytes)
			server.write(file, want)
			command := "cat " + file
			params := fmt.Sprintf(`{"name":"ssh_exec","arguments":{"preset":"box","command":%q}}`, command)
			millis := r.inTurns(
				timed(size.calls, r.printing(want, func() []byte { return r.runBare(bare, command) })),
				timed(size.calls, r.printing(want, func() []byte { return r.run(server.ssh(command)) })),
				timed(size.calls, warden.call(params, string(want))),
			)
			r.row(sort+", "+size.name, millis[0], millis[1], millis[2], millis[2]/millis[0], millis[2]/millis[1])
		}
	}
}

// newSSHUser has the preset "box". The name of a file says whether printing it counts as a read or as a write, whose
// record is synced to the disk first.
func (r *rig) newSSHUser(server sshServer) user {
	u := r.newUser(keychaintest.NoBus)
	u.runWarden("init", "--store", "file")
	addSecret := u.warden("secret", "add", "box")
	addSecret.Stdin = bytes.NewReader(server.read("user"))
	u.run(addSecret)
	u.runWarden("preset", "add", "box", "--type", "ssh", "--secret", "box",
		"--host", "127.0.0.1", "--port", fmt.Sprint(server.port), "--user", sshUser,
		"--known-hosts", server.path("known_hosts"),
		"--read-commands", `cat read\d+`, "--allowed-commands", `cat write\d+`,
		"--approval", "auto", "--confirm-auto", "--max-response-bytes", "20000000")
	return u
}

func (r *rig) runBare(client *ssh.Client, command string) []byte {
	session, err := client.NewSession()
	r.must(err)
	defer session.Close()
	output, err := session.Output(command)
	r.must(err)
	return output
}

// printing times run, which must return want.
func (r *rig) printing(want []byte, run func() []byte) contender {
	return func() func() {
		got := run()
		return func() {
			if !bytes.Equal(got, want) {
				r.Fatalf("a wrong output: %.300s", got)
			}
		}
	}
}
