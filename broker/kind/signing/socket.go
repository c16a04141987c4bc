package signing

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// The agent protocol's messages. The library's server is not used: it parses each key that a program tries to add, and
// does not notice a program that hangs up while a person is asked.
const (
	failureMessage   = 5
	listMessage      = 11
	signMessage      = 13
	extensionMessage = 27
)

type listReply struct {
	Count   uint32 `sshtype:"12"`
	Key     []byte
	Comment string
}

type signRequest struct {
	Key   []byte `sshtype:"13"`
	Data  []byte
	Flags uint32
}

type signReply struct {
	Signature []byte `sshtype:"14"`
}

// textExtension is the one extension that the socket has. It takes the text in place of its hash, so that a person can
// read it, and it says why it refuses.
const textExtension = "sign-git-text@warden"

type textRequest struct {
	Extension string `sshtype:"27"`
	Key, Text []byte
}

type textReply struct {
	Signature   []byte `sshtype:"6"`
	Refusal     string
	HasOtherKey bool
}

// These bound the memory that a program can take.
const (
	maxTextBytes    = 1 << 20
	maxMessageBytes = maxTextBytes + 16<<10
	maxConnections  = 32
)

// Serve answers the programs that connect to listener, for one preset and its key, until stop is called.
// stop closes listener.
func Serve(listener net.Listener, door kind.Door, presetName string, key ssh.PublicKey) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	s := socket{door: door, preset: presetName, key: key.Marshal()}
	room := make(chan struct{}, maxConnections)
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			room <- struct{}{}
			serving.Go(func() {
				s.serve(ctx, conn)
				<-room
			})
		}
	})
	return func() {
		_ = listener.Close() // Nothing is lost with it.
		cancel()
		serving.Wait()
	}
}

type socket struct {
	door   kind.Door
	preset string
	key    []byte
}

// serve answers one program. If that hangs up, its open question is withdrawn.
func (s socket) serve(ctx context.Context, conn net.Conn) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = conn.Close() }) // This ends the reading.
	messages := make(chan []byte)
	go func() {
		defer close(messages)
		defer hangUp()
		for message, err := readMessage(conn); err == nil; message, err = readMessage(conn) {
			messages <- message
		}
	}()
	for message := range messages {
		_ = writeMessage(conn, s.answer(ctx, message)) // The reading fails too.
	}
}

func (s socket) answer(ctx context.Context, message []byte) []byte {
	switch message[0] {
	case listMessage:
		return s.list()
	case signMessage:
		return s.signData(ctx, message)
	case extensionMessage:
		return s.signText(ctx, message)
	default:
		s.door.Reject(s.preset, otherRequest{}, preset.InvalidRequest.Refuse("the socket only lists its key and signs"))
		return []byte{failureMessage}
	}
}

// An otherRequest is one such as to add a key, or to lock the agent.
type otherRequest struct{}

func (otherRequest) Describe() kind.Action { return kind.Action{Target: target, Verb: "manage"} }

// list needs no look at the policy, since the key is public and each signature is checked.
func (s socket) list() []byte {
	return ssh.Marshal(listReply{Count: 1, Key: s.key, Comment: "Warden's preset " + s.preset})
}

func (s socket) signData(ctx context.Context, message []byte) []byte {
	var asked signRequest
	if ssh.Unmarshal(message, &asked) != nil {
		return []byte{failureMessage}
	}
	r := &request{key: asked.Key, data: asked.Data, flags: agent.SignatureFlags(asked.Flags)}
	if s.door.Do(ctx, s.preset, r) != nil {
		return []byte{failureMessage}
	}
	return ssh.Marshal(signReply{Signature: r.signature})
}

// signText refuses other extensions without a record, since ssh tries one at each login.
func (s socket) signText(ctx context.Context, message []byte) []byte {
	var asked textRequest
	if ssh.Unmarshal(message, &asked) != nil || asked.Extension != textExtension {
		return []byte{failureMessage}
	}
	if !bytes.Equal(asked.Key, s.key) {
		return ssh.Marshal(textReply{HasOtherKey: true})
	}
	r := &request{key: asked.Key, data: asked.Text, isText: true, flags: agent.SignatureFlagRsaSha512}
	if refusal := s.door.Do(ctx, s.preset, r); refusal != nil {
		return ssh.Marshal(textReply{Refusal: refusal.Error()})
	}
	return ssh.Marshal(textReply{Signature: r.signature})
}

// readMessage returns a message of at least one byte.
func readMessage(r io.Reader) ([]byte, error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length == 0 || length > maxMessageBytes {
		return nil, errors.New("the message is empty or too long")
	}
	message := make([]byte, length)
	_, err := io.ReadFull(r, message)
	return message, err
}

func writeMessage(w io.Writer, message []byte) error {
	_, err := w.Write(ssh.Marshal(struct{ Message []byte }{message}))
	return err
}
