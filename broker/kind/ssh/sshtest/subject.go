// Package sshtest has SSH servers for tests: a real OpenSSH, and one in this process for what that cannot do.
package sshtest

import (
	"fmt"
	"io"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/kindtest"
)

// Subject is the kind as the suite in kindtest sees it.
var Subject = kindtest.Subject{
	Serve: serve, Tool: "ssh_exec", Read: `{"command":"look"}`, Write: `{"command":"change"}`,
}

func serve(t testing.TB, answer kindtest.Answerer) string {
	server := StartFake(t, func(password, _ string, channel ssh.Channel) {
		reply := answer(password)
		switch reply.Form {
		case kindtest.Output:
			_, _ = io.Copy(channel, reply.Text) // It ends when the client hangs up.
			Exit(channel, 0)
		case kindtest.Error:
			_, _ = io.Copy(channel.Stderr(), reply.Text)
			Exit(channel, 1)
		case kindtest.Garbage:
			text, _ := io.ReadAll(reply.Text)
			_, _ = channel.SendRequest("exit-signal", false, text)
		}
	})
	return server.Keys() + fmt.Sprintf("secret = '%s'\nread_commands = ['look']\nallowed_commands = ['change']\n",
		kindtest.SecretName)
}
