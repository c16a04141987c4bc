// Package mysqltest has a small fake of a MySQL server, for the suite that every kind passes and for logins that no
// real server would ask for.
package mysqltest

import (
	"bufio"
	"bytes"
	"crypto/sha1" //nolint:gosec // The protocol has it.
	"crypto/subtle"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/warden/warden/broker/kind/kindtest"
)

// Subject is the kind as the suite in kindtest sees it.
var Subject = kindtest.Subject{
	Serve: serve, Tool: "db_query", Read: `{"query":"SELECT it"}`, Write: `{"query":"OPTIMIZE TABLE it","write":true}`,
}

// Challenge is what the fake has a client prove its password with.
const Challenge = "01234567890123456789"

const (
	commandQuery   = 0x03
	commandPrepare = 0x16
	ok             = "\x00\x00\x00\x02\x00\x00\x00"
	end            = "\xfe\x00\x00\x02\x00"
	notPreparable  = "\xff\x0f\x05#HY000"
	failure        = "\xff\x28\x04#42000"
	textColumn     = "\x03def\x00\x00\x00\x01a\x00\x0c\x2d\x00\xff\x00\x00\x00\xfd\x00\x00\x00\x00\x00"
)

// Client is a connection that has been greeted.
type Client struct {
	net.Conn
	sequence byte
}

// Listen greets each client, with no offer of TLS, and leaves the rest to converse. It returns the port.
func Listen(t testing.TB, converse func(*Client)) int {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				c := &Client{Conn: conn}
				c.Send("\x0afake\x00\x01\x00\x00\x00" + Challenge[:8] + "\x00\x01\x82\x2d\x02\x00\x08\x00\x15" +
					strings.Repeat("\x00", 10) + Challenge[8:] + "\x00mysql_native_password\x00")
				converse(c)
			}()
		}
	}()
	address, _ := listener.Addr().(*net.TCPAddr)
	return address.Port
}

// Send sends packets, and reports whether it could.
func (c *Client) Send(payloads ...string) bool {
	var packets []byte
	for _, payload := range payloads {
		length := uint32(len(payload)) //nolint:gosec // It is short.
		packets = binary.LittleEndian.AppendUint32(packets, length|uint32(c.sequence)<<24)
		packets = append(packets, payload...)
		c.sequence++
	}
	_, err := c.Write(packets)
	return err == nil
}

// Receive returns the next packet, or nil once the client has hung up.
func (c *Client) Receive() []byte {
	header := make([]byte, 4)
	if _, err := io.ReadFull(c, header); err != nil {
		return nil
	}
	c.sequence = header[3] + 1
	payload := make([]byte, binary.LittleEndian.Uint32(header)&0xffffff)
	if _, err := io.ReadFull(c, payload); err != nil {
		return nil
	}
	return payload
}

func serve(t testing.TB, answer kindtest.Answerer) string {
	port := Listen(t, func(c *Client) {
		credential := "another password"
		if bytes.Contains(c.Receive(), proof(kindtest.Secret)) {
			credential = kindtest.Secret
		}
		c.Send(ok)
		for command := c.Receive(); len(command) > 0; command = c.Receive() {
			switch text := string(command[1:]); {
			case command[0] == commandPrepare:
				c.Send(notPreparable)
			case command[0] == commandQuery && strings.HasSuffix(text, " it"):
				c.reply(answer(credential))
			case text == "SELECT CONNECTION_ID()":
				c.reply(kindtest.Reply{Text: strings.NewReader("1")})
			default:
				c.Send(ok)
			}
		}
	})
	return fmt.Sprintf("type = 'mysql'\nhost = '127.0.0.1'\nport = %d\nuser = 'app'\nsecret = '%s'\n"+
		"allow_write = true\n", port, kindtest.SecretName)
}

// proof is what mysql_native_password sends.
func proof(password string) []byte {
	once := sha1.Sum([]byte(password))                           //nolint:gosec // The protocol has it.
	twice := sha1.Sum(once[:])                                   //nolint:gosec // The protocol has it.
	mask := sha1.Sum(slices.Concat([]byte(Challenge), twice[:])) //nolint:gosec // The protocol has it.
	subtle.XORBytes(once[:], once[:], mask[:])
	return once[:]
}

// reply sends a row for each line, of at most 250 bytes.
func (c *Client) reply(reply kindtest.Reply) {
	switch reply.Form {
	case kindtest.Output:
		c.Send("\x01", textColumn, end)
		for lines := bufio.NewScanner(reply.Text); lines.Scan(); {
			if !c.Send(string([]byte{byte(len(lines.Text()))}) + lines.Text()) { //nolint:gosec // It is short.
				return
			}
		}
		c.Send(end)
	case kindtest.Error:
		text, _ := io.ReadAll(reply.Text)
		c.Send(failure + string(text))
	case kindtest.Garbage:
		text, _ := io.ReadAll(reply.Text)
		c.Send("\xfb" + string(text)) // This asks for the file of that name.
		c.Receive()
		_ = c.Close()
	}
}
