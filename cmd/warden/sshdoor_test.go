//go:build linux

package main

import "testing"

func TestPlainSSHRunsACommand(t *testing.T) {
	w := newSSHWorld(t)
	w.sshPreset("box", "auto", "allowed_commands = ['whoami', 'ls .*']\n")
	for range 2 {
		expect(t, w.sh("", "ssh box whoami; /usr/bin/ssh 127.0.0.1 whoami; ssh deploy@box whoami"), "^(deploy\n){3}\nexit status 0$")
	}
}
