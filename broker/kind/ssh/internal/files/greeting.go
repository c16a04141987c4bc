package files

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"

	"golang.org/x/crypto/ssh"
)

// Warden opens a session itself, since package sftp cannot tell OpenSSH's clients how long their requests may be.

const (
	protocolVersion = 3
	limitsExtension = "limits@openssh.com"

	maxPacketBytes = 256 << 10
	maxDataBytes   = maxPacketBytes - 1<<10
)

// The packets of the opening, as in draft-ietf-secsh-filexfer-02 and OpenSSH's PROTOCOL.
type (
	initPacket struct {
		Version    uint32 `sshtype:"1"`
		Extensions []byte `ssh:"rest"`
	}
	versionPacket struct {
		Version    uint32 `sshtype:"2"`
		Extensions []byte `ssh:"rest"`
	}
	extendedPacket struct {
		ID   uint32 `sshtype:"200"`
		Name string
	}
	limitsPacket struct {
		ID                               uint32 `sshtype:"201"`
		Packet, Read, Write, OpenHandles uint64
	}
)

// A greeting is what comes of a session's opening.
type greeting struct {
	// requests are those that follow it.
	requests io.Reader
	// fullWrite is the length that the program was told to give its writes, or 0 if it did not ask.
	fullWrite uint64
}

// greet returns io.EOF if the program has left between two packets.
func greet(program io.ReadWriter) (greeting, error) {
	packet, err := readPacket(program)
	if err != nil {
		return greeting{}, err
	}
	if err := ssh.Unmarshal(packet, &initPacket{}); err != nil {
		return greeting{}, err
	}
	version := versionPacket{Version: protocolVersion}
	// A hard link is offered only so that it is refused in words, and logged.
	for _, name := range []string{"posix-rename@openssh.com", "hardlink@openssh.com", limitsExtension} {
		version.Extensions = append(version.Extensions, ssh.Marshal(struct{ Name, Version string }{name, "1"})...)
	}
	if _, err := program.Write(frame(ssh.Marshal(version))); err != nil {
		return greeting{}, err
	}

	if packet, err = readPacket(program); err != nil {
		return greeting{}, err
	}
	var request extendedPacket
	asksForLimits := ssh.Unmarshal(packet, &request) == nil && request.Name == limitsExtension
	if !asksForLimits {
		return greeting{requests: io.MultiReader(bytes.NewReader(frame(packet)), program)}, nil
	}
	g := greeting{requests: program, fullWrite: unlikelyLength()}
	limits := limitsPacket{ID: request.ID, Packet: maxPacketBytes, Read: maxDataBytes, Write: g.fullWrite}
	_, err = program.Write(frame(ssh.Marshal(limits)))
	return g, err
}

// unlikelyLength returns an odd length near the greatest, of which a file's size is almost never a multiple.
func unlikelyLength() uint64 {
	return maxDataBytes - 1 - 2*rand.Uint64N(8<<10) //nolint:gosec // It is no secret.
}

// seemsInterrupted reports whether an upload of size bytes has ended on a full write, or would empty a file. After
// Ctrl-C, sftp closes a file as if it were complete, and these are the only signs. About one whole file in 250,000
// ends on a full write.
func (g greeting) seemsInterrupted(size, oldSize uint64) bool {
	switch {
	case g.fullWrite == 0:
		return false
	case size == 0:
		return oldSize > 0
	default:
		return size%g.fullWrite == 0
	}
}

func readPacket(from io.Reader) ([]byte, error) {
	var length uint32
	if err := binary.Read(from, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > maxPacketBytes {
		return nil, errors.New("a packet is too long")
	}
	packet := make([]byte, length)
	_, err := io.ReadFull(from, packet)
	return packet, err
}

// frame puts a packet's length before it.
func frame(packet []byte) []byte { return ssh.Marshal(struct{ Packet []byte }{packet}) }
