package postgrestest

import (
	"crypto/md5" //nolint:gosec // It is the protocol's.
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind/kindtest"
)

// Subject is the kind for kindtest's suite, on a fake of the protocol. Its write is one that is sent whole at once.
var Subject = kindtest.Subject{
	Serve: serveFake,
	Tool:  "db_query",
	Read:  `{"query":"SHOW subject"}`,
	Write: `{"query":"VACUUM subject","write":true}`,
}

const fakeUser = "app"

func serveFake(t testing.TB, answer kindtest.Answerer) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go (&fake{Backend: pgproto3.NewBackend(conn, conn), conn: conn, answer: answer}).serve()
		}
	}()
	address, _ := listener.Addr().(*net.TCPAddr)
	return presetKeys(address.Port, fakeUser, "app") + "allow_write = true\n"
}

// A fake leaves each statement that names the subject to answer. Any other succeeds, with no rows.
type fake struct {
	*pgproto3.Backend
	conn       net.Conn
	answer     kindtest.Answerer
	credential string
	// hasFailed is set from an error to the end of its request.
	hasFailed bool
}

func (f *fake) serve() {
	defer f.conn.Close()
	isSubject := false
	for err := f.logIn(); err == nil; err = f.Flush() {
		message, err := f.Receive()
		if err != nil {
			return
		}
		switch message := message.(type) {
		case *pgproto3.Parse:
			isSubject = strings.HasSuffix(message.Query, " subject")
		case *pgproto3.Execute:
			if isSubject {
				f.reply(f.answer(f.credential))
			}
			isSubject = false
			if !f.hasFailed {
				f.Send(&pgproto3.CommandComplete{CommandTag: []byte("OK")})
			}
		case *pgproto3.Sync:
			f.hasFailed = false
			f.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
		}
	}
}

func (f *fake) logIn() error {
	first, err := f.ReceiveStartupMessage()
	if _, isLogin := first.(*pgproto3.StartupMessage); !isLogin {
		return fmt.Errorf("no login: %w", err)
	}
	f.Send(&pgproto3.AuthenticationMD5Password{Salt: [4]byte([]byte("salt"))})
	if err := f.Flush(); err != nil {
		return err
	}
	message, err := f.Receive()
	proof, isProof := message.(*pgproto3.PasswordMessage)
	if !isProof {
		return fmt.Errorf("no password: %w", err)
	}
	if proof.Password == "md5"+hexMD5(hexMD5(Password+fakeUser)+"salt") {
		f.credential = Password
	}
	f.Send(&pgproto3.AuthenticationOk{})
	f.Send(&pgproto3.BackendKeyData{ProcessID: 1, SecretKey: []byte("stop")})
	f.Send(&pgproto3.ReadyForQuery{TxStatus: 'I'})
	return f.Flush()
}

func hexMD5(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) } //nolint:gosec // As above.

func (f *fake) reply(reply kindtest.Reply) {
	switch reply.Form {
	case kindtest.Garbage:
		_, _ = io.Copy(f.conn, reply.Text)
		_ = f.conn.Close()
	case kindtest.Error:
		f.hasFailed = true
		text, _ := io.ReadAll(reply.Text)
		f.Send(&pgproto3.ErrorResponse{Severity: "ERROR", Code: "XX000", Message: string(text)})
	case kindtest.Output:
		f.Send(&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{{Name: []byte("text")}}})
		piece := make([]byte, 4096)
		for f.Flush() == nil {
			count, err := reply.Text.Read(piece)
			if err != nil {
				return
			}
			f.Send(&pgproto3.DataRow{Values: [][]byte{piece[:count]}})
		}
	}
}
