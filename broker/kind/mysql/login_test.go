//go:build linux

package mysql

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/mysql/mysqltest"
)

func TestTheSuite(t *testing.T) {
	t.Parallel()
	kindtest.Run(t, kinds, mysqltest.Subject, kindtest.Direct(kinds))
}

// A server that offers TLS and then speaks in the clear gets no more than the request for TLS.
func TestNoLoginIsSentBeforeTheHandshake(t *testing.T) {
	t.Parallel()
	client, server := net.Pipe()
	received := make(chan []byte)
	go func() {
		all := make([]byte, 64<<10)
		n, _ := io.ReadAtLeast(server, all, 100)
		_ = server.Close()
		received <- all[:n]
	}()
	w := newWire(t.Context(), client, &tls.Config{ServerName: "db.test"})
	login := append(make([]byte, headerBytes+tlsRequestBytes), "someone"...)
	for range 2 {
		if _, err := w.Write(login); err == nil {
			t.Error("the login was written")
		}
	}
	if sent := <-received; bytes.Contains(sent, []byte("someone")) {
		t.Errorf("the server got %q", sent)
	}
}

func TestAServerCannotTalkTheLoginDown(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, tls, reply, want string }{
		{"clear text", "off", "\xfemysql_clear_password\x00", "clear text"},
		{"the old hash", "off", "\xfemysql_old_password\x0001234567\x00", "old password"},
		{"no TLS", "verify", "\xfemysql_clear_password\x00", "does not offer TLS"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			received := make(chan []byte, 1)
			port := mysqltest.Listen(t, func(client *mysqltest.Client) {
				login := client.Receive()
				client.Send(c.reply)
				rest, _ := io.ReadAll(client)
				received <- append(login, rest...)
			})
			home := kindtest.NewHome(t, kinds)
			home.Add("db", fmt.Sprintf("type = 'mysql'\napproval = 'auto'\nhost = '127.0.0.1'\nport = %d\n"+
				"user = 'someone'\nsecret = 'key'\ntls = '%s'\n", port, c.tls))
			got := kindtest.Direct(kinds)(t, home.Dir)("db_query", `{"preset":"db","query":"SELECT 1"}`)
			if !strings.Contains(got, c.want) {
				t.Errorf("want %q in %s", c.want, got)
			}
			sent := <-received
			hasLoggedIn := bytes.Contains(sent, []byte("someone"))
			if bytes.Contains(sent, []byte(kindtest.Secret)) || c.tls == "verify" && hasLoggedIn {
				t.Errorf("the server got %q", sent)
			}
		})
	}
}
