package signing

import (
	"errors"
	"fmt"
	"io"

	"golang.org/x/crypto/ssh"
)

// ErrOtherKey means that the socket has another key than the one that was asked for.
var ErrOtherKey = errors.New("that is not the preset's key")

// SignText asks the socket at the other end of conn to sign text for git. It returns the signature as ssh-keygen
// writes it.
func SignText(conn io.ReadWriter, key ssh.PublicKey, text []byte) ([]byte, error) {
	if len(text) > maxTextBytes {
		return nil, fmt.Errorf("the text to sign has %d bytes; the limit is 1 MiB", len(text))
	}
	asked := textRequest{Extension: textExtension, Key: key.Marshal(), Text: text}
	if err := writeMessage(conn, ssh.Marshal(asked)); err != nil {
		return nil, err
	}
	message, err := readMessage(conn)
	if err != nil {
		return nil, fmt.Errorf("the run did not answer: %w", err)
	}
	var reply textReply
	if err := ssh.Unmarshal(message, &reply); err != nil {
		return nil, errors.New("the socket is not Warden's")
	}
	if reply.HasOtherKey {
		return nil, ErrOtherKey
	}
	if reply.Refusal != "" {
		return nil, errors.New(reply.Refusal)
	}
	return envelopeOf(text).armor(key, reply.Signature), nil
}
