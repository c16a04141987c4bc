package door

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"unicode"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

// A connection's first packets have one of these codes, or else the protocol's version.
const (
	cancelCode = 1234<<16 | 5678
	tlsCode    = 1234<<16 | 5679
	gssCode    = 1234<<16 | 5680

	version3 = 3 << 16
)

const (
	// maxPacketBytes is the server's own limit.
	maxPacketBytes = 10000
	// tlsHandshake is the first byte from a program that begins with TLS, and does not ask first.
	tlsHandshake = 0x16
	// extensionPrefix begins the name of a parameter that asks for an extension of the protocol.
	extensionPrefix = "_pq_."
)

var (
	errBadStartup = errors.New("the program does not speak PostgreSQL's protocol")
	settingName   = preset.LazyRegexp(`^[a-z][a-z0-9_.$]*$`)
	// notSettings could change who is logged in, where, or in what mode.
	notSettings = []string{"user", "database", "options", "replication", "session_authorization"}
)

// A peekConn is a connection whose next bytes can be looked at.
type peekConn struct {
	net.Conn
	reader *bufio.Reader
}

func newPeekConn(conn net.Conn) *peekConn {
	return &peekConn{Conn: conn, reader: bufio.NewReader(conn)}
}

func (c *peekConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

type packet struct {
	code uint32
	body []byte
}

// readStartup settles the encryption. It returns the connection to go on with, and a start-up or cancel packet.
func readStartup(raw net.Conn, config *tls.Config) (*peekConn, packet, error) {
	conn := newPeekConn(raw)
	first, err := conn.reader.Peek(1)
	if err != nil {
		return nil, packet{}, err
	}
	if first[0] == tlsHandshake {
		conn = newPeekConn(tls.Server(conn, config))
	}
	// A program may ask for GSS, and then for TLS, before it begins.
	for range 3 {
		p, err := readPacket(conn)
		switch {
		case err != nil:
		case p.code == gssCode:
			_, err = conn.Write([]byte("N"))
		case p.code == tlsCode:
			_, err = conn.Write([]byte("S"))
			conn = newPeekConn(tls.Server(conn, config))
		default:
			return conn, p, nil
		}
		if err != nil {
			return nil, packet{}, err
		}
	}
	return nil, packet{}, errBadStartup
}

func readPacket(conn io.Reader) (packet, error) {
	var head [8]byte
	if _, err := io.ReadFull(conn, head[:]); err != nil {
		return packet{}, err
	}
	size := int(binary.BigEndian.Uint32(head[:]))
	if size < len(head) || size > maxPacketBytes {
		return packet{}, errBadStartup
	}
	p := packet{code: binary.BigEndian.Uint32(head[4:]), body: make([]byte, size-len(head))}
	_, err := io.ReadFull(conn, p.body)
	return p, err
}

// A startup is what a program asks for.
type startup struct {
	user, database string
	// settings are by name, in lower case.
	settings map[string]string
	// isNewer is set if the program asks for more than version 3.0 of the protocol. It must then be told that it gets
	// that one, and none of its extensions.
	isNewer    bool
	extensions []string
}

// parse reads a start-up packet. After a refusal, the result holds as much as had been read.
func (p packet) parse() (startup, *preset.Refusal) {
	s := startup{isNewer: p.code != version3}
	text, hasEnd := strings.CutSuffix(string(p.body), "\x00\x00")
	words := strings.Split(text, "\x00")
	if p.code>>16 != version3>>16 || !hasEnd || len(words)%2 != 0 {
		return s, preset.InvalidRequest.Refuse("this is no start-up message of version 3 of PostgreSQL's protocol")
	}
	given := map[string]string{}
	var options, replication string
	for pair := range slices.Chunk(words, 2) {
		switch name := pair[0]; {
		case name == "user":
			s.user = pair[1]
		case name == "database":
			s.database = pair[1]
		case name == "options":
			options = pair[1]
		case name == "replication":
			replication = strings.ToLower(pair[1])
		case strings.HasPrefix(name, extensionPrefix):
			s.isNewer = true
			s.extensions = append(s.extensions, name)
		default:
			given[strings.ToLower(name)] = pair[1]
		}
	}
	s.database = cmp.Or(s.database, s.user)
	if !slices.Contains([]string{"", "0", "false", "no", "off"}, replication) {
		return s, db.SessionNotAllowed.Refuse("a session cannot be a replication connection")
	}
	var refusal *preset.Refusal
	if s.settings, refusal = parseOptions(options); refusal != nil {
		return s, refusal
	}
	maps.Copy(s.settings, given)
	for name := range s.settings {
		if !settingName().MatchString(name) || slices.Contains(notSettings, name) {
			return s, db.SessionNotAllowed.Refuse("a session cannot begin with the setting %s", kind.Mention(name))
		}
	}
	return s, nil
}

// parseOptions returns the settings in the parameter "options". That is never passed on as it is, since some hosts
// choose by it which customer's server gets the password.
func parseOptions(options string) (map[string]string, *preset.Refusal) {
	settings := map[string]string{}
	words := splitOptions(options)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		flag, value, hasValue := strings.Cut(word, "=")
		if !hasValue || !strings.HasPrefix(flag, "-c") && !strings.HasPrefix(flag, "--") {
			return nil, db.SessionNotAllowed.Refuse("options may hold only settings, as in -c NAME=VALUE")
		}
		name := strings.ReplaceAll(flag[len("-c"):], "-", "_")
		settings[strings.ToLower(name)] = value
	}
	return settings, nil
}

// splitOptions splits at spaces. A backslash makes the next character part of the word.
func splitOptions(options string) []string {
	var words []string
	var word []byte
	isEscaped := false
	for _, b := range []byte(options + " ") {
		switch {
		case isEscaped:
			word = append(word, b)
			isEscaped = false
		case b == '\\':
			isEscaped = true
		case b > unicode.MaxASCII || !unicode.IsSpace(rune(b)):
			word = append(word, b)
		case len(word) > 0:
			words = append(words, string(word))
			word = nil
		}
	}
	if len(word) > 0 {
		words = append(words, string(word))
	}
	return words
}
