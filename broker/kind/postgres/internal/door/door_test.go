package door

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
)

func startupOf(pairs ...string) packet {
	return packet{code: version3, body: []byte(strings.Join(pairs, "\x00") + "\x00\x00")}
}

func TestOptionsBecomeSettings(t *testing.T) {
	options := `-c search_path=a,\ b  -cTimeZone=UTC --lock-timeout=5 -c app.name=é\\ -c application_name=lost`
	got, refusal := startupOf("user", "app", "Application_Name", "", "options", options, "replication", "off").parse()
	want := map[string]string{
		"search_path": "a, b", "timezone": "UTC", "lock_timeout": "5", "app.name": `é\`, "application_name": "",
	}
	if refusal != nil || !maps.Equal(got.settings, want) || got.database != "app" {
		t.Fatalf("got %+v, %v", got, refusal)
	}
}

func TestAStartupCannotChangeTheLogin(t *testing.T) {
	for _, p := range []packet{
		startupOf("user", "app", "replication", "database"),
		startupOf("user", "app", "Replication", "true"),
		startupOf("user", "app", "USER", "postgres"),
		startupOf("user", "app", "options", "endpoint=another"),
		startupOf("user", "app", "options", "-c options=endpoint=another"),
		startupOf("user", "app", "options", "--database=another"),
		startupOf("user", "app", "options", "-c session-authorization=other"),
		startupOf("user", "app", "options", "-c"),
		startupOf("user", "app", "", "x"),
		startupOf("user"),
		{code: 2 << 16, body: startupOf("user", "app").body},
		{code: version3},
	} {
		if got, refusal := p.parse(); refusal == nil {
			t.Errorf("%q gives %+v", p.body, got)
		}
	}
}

const secret = "s3cret-of-the-server"

// scrubbingSession is the part of a session that a copier uses.
type scrubbingSession struct {
	kind.Session
	scrubber *scrub.Scrubber
}

func (s scrubbingSession) Scrubber() *scrub.Scrubber { return s.scrubber }

func (s scrubbingSession) Stream(to scrub.Flusher, from io.ReadCloser, source scrub.Source) (int, error) {
	return s.scrubber.Copy(to, from, source)
}

func rows(values ...string) []byte {
	var encoded []byte
	for _, value := range values {
		encoded, _ = (&pgproto3.DataRow{Values: [][]byte{[]byte(value), nil}}).Encode(encoded)
	}
	return encoded
}

func copied(from io.Reader) (*messageCopier, []byte, error) {
	var out bytes.Buffer
	c := &messageCopier{session: scrubbingSession{scrubber: scrub.New(secret)}, to: &out}
	err := c.copyAll(nil, from)
	return c, out.Bytes(), err
}

func TestMasksKeepEveryLengthHoweverMessagesArrive(t *testing.T) {
	sent := rows("plain", secret, strings.Repeat(secret+" ", 20000), "", strings.Repeat(" ", bufferBytes-45)+secret)
	want := bytes.ReplaceAll(sent, []byte(secret), scrub.AppendMask(nil, len(secret)))
	for _, from := range []io.Reader{bytes.NewReader(sent), iotest.OneByteReader(bytes.NewReader(sent))} {
		c, got, err := copied(from)
		if !errors.Is(err, errServerLeft) || !bytes.Equal(got, want) || c.redactions != 20002 || c.isTorn {
			t.Errorf("got %d of %d bytes, %d masks, %v", len(got), len(want), c.redactions, err)
		}
	}
}

func TestAMessageThatBreaksOffShowsNoPartOfASecret(t *testing.T) {
	for _, padding := range []int{0, 3 * bufferBytes} {
		sent := rows(strings.Repeat(" ", padding) + secret)
		_, got, err := copied(bytes.NewReader(sent[:len(sent)-8]))
		if err == nil || bytes.Contains(got, []byte(secret[:6])) {
			t.Errorf("after %d spaces: got %q, %v", padding, bytes.TrimSpace(got), err)
		}
	}
}
