//go:build linux

package redis

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/broker/kind/db/dbtest"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/keychain"
)

func (r *rig) addSecret(name, value string) {
	_, err := r.home.AddSecret(home.SecretChange{SecretID: home.SecretID{Name: name}, Value: keychain.NewSecret(value)})
	r.must(err)
}

func TestAUserAndADatabaseNumber(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cli("ACL SETUSER reader on >" + kindtest.Secret + " ~app:* +@read +select\nSELECT 3\nMSET app:a three other 1")
	r.addPreset("reader", "secret = 'key'\nuser = 'reader'\ndatabase = '03'")
	r.equal(r.readBy("reader", "GET app:a"), "GET\n\"three\"")
	r.expect(r.readBy("reader", "GET other"), "NOPERM")
	r.equal(r.schema("reader", ""), "schema\nkeys: 2; sampled: 2; prefixes: 1\n1 string \"app:a\"")
	r.equal(r.read("GET app:a"), "GET\nnull")

	r.addPreset("stranger", "secret = 'key'\nuser = 'stranger'")
	r.expect(r.readBy("stranger", "PING"), "WRONGPASS")
	r.addPreset("beyond", "secret = 'key'\ndatabase = '99'")
	r.expect(r.readBy("beyond", "PING"), "out of range")
	_, err := kinds.Parse("named", []byte("type = 'redis'\nhost = 'localhost'\nsecret = 'key'\ndatabase = 'shop'"))
	r.expect(fmt.Sprint(err), "must be a number")
}

func TestAServerWithNoPassword(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--requirepass", "")
	r.addSecret("url", fmt.Sprintf("redis://127.0.0.1:%d", r.port))
	r.addPreset("open", "from_url = 'url'")
	r.equal(r.readBy("open", "PING"), "PING\n\"PONG\"")
	r.addPreset("bare", "")
	r.equal(r.readBy("bare", "PING"), "PING\n\"PONG\"")
}

// plainConn is a connection that no lock ends.
type plainConn struct{ net.Conn }

func (plainConn) Abort(stop func()) { stop() }

func TestTheSetUpFindsOutWhetherALoginWorks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.cli("ACL SETUSER mute on >word +get")
	tryOut := func(user, password string) string {
		login := db.Login{User: user, Password: password, Dial: func(context.Context) (kind.KeptConn, error) {
			socket, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", r.port))
			return plainConn{socket}, err
		}}
		c, err := connect(t.Context(), login)
		r.must(err)
		defer c.Close()
		_, err = c.Privilege(t.Context())
		return fmt.Sprint(err)
	}
	r.expect(tryOut("", ""), "needs a password")
	r.equal(tryOut("", kindtest.Secret), "<nil>")
	r.equal(tryOut("mute", "word"), "<nil>")
}

func TestAServerWithoutAUTHCannotQuoteThePassword(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--requirepass", "", "--rename-command", "AUTH", "")
	r.addSecret("long", strings.Repeat("private", 30))
	r.addPreset("long", "secret = 'long'")
	got := r.readBy("long", "PING")
	r.expect(got, "unknown command")
	if strings.Contains(got, "private") {
		t.Fatal(got)
	}
}

func TestTLSIsVerified(t *testing.T) {
	t.Parallel()
	certificate, key := writeCertificate(t)
	tlsPort := dbtest.FreePort(t)
	r := newRig(t, "--tls-port", fmt.Sprint(tlsPort), "--tls-cert-file", certificate, "--tls-key-file", key,
		"--tls-auth-clients", "no")
	r.addSecret("other", kindtest.Secret)
	r.home.Add("secure", fmt.Sprintf(
		"type = 'redis'\napproval = 'auto'\nhost = '127.0.0.1'\nport = %d\nsecret = 'other'\ntls = 'verify'", tlsPort))
	r.expect(r.readBy("secure", "PING"), "certificate")
	r.expect(r.cli("INFO commandstats"), "cmdstat_auth:calls=1,") // That one is redis-cli's.

	_, err := r.home.SetConfig("ca_file", certificate)
	r.must(err)
	r.expect(r.readBy("secure", "PING"), "PONG")
	r.expect(r.readBy("secure", "PING"), "PONG")
}

// writeCertificate writes httptest's certificate for the loopback, and its key.
func writeCertificate(t *testing.T) (certificate, key string) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	private, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	write := func(sort string, content []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: sort, Bytes: content}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return write("CERTIFICATE", server.Certificate().Raw), write("PRIVATE KEY", private)
}
