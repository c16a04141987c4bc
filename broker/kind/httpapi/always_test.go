package httpapi

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/broker/kind"
)

const searchRule = "[[rule]]\nmethods = ['GET', 'POST']\npath = '/s'\nread = true\n"

// alwaysDigest returns the digest of a new entry for r, or "" if r cannot be always allowed.
func alwaysDigest(t *testing.T, r Request) string {
	t.Helper()
	_, action, refusal := parse(t, base+searchRule).Check(&r, time.Now())
	if refusal != nil {
		t.Fatal(refusal)
	}
	if len(action.AlwaysDigests) == 0 {
		return ""
	}
	return action.AlwaysDigests[0]
}

// fromProgram returns a request as the proxy makes it. A body is streamed.
func fromProgram(method string, body io.Reader, header http.Header) Request {
	r := httptest.NewRequest(method, "https://api.example.com/s", body)
	r.Header = header
	return *NewProgram(nil, r).Request("/s")
}

func allowingAlways(t *testing.T, method, digest string) *kind.Preset {
	t.Helper()
	return parse(t, base+searchRule+fmt.Sprintf("[[always]]\nmethod = %q\npath = '/s'\ndigest = %q", method, digest))
}

func TestAStoredDigestKeepsItsMeaning(t *testing.T) {
	// printf '3:q=112:content-type16:application/json\n{}' | sha256sum
	p := allowingAlways(t, "POST", "3534fe9ff9ee291ccf78e133ec9eea87e709d17ce90f3c22acc11daac9b67e9f")
	if got := outcome(p, Request{Method: "POST", Path: "/s?q=1", Body: []byte("{}")}); got != "auto" {
		t.Error(got)
	}
}

func TestAStreamedBodyIsNeverAlwaysAllowed(t *testing.T) {
	text := http.Header{"Content-Type": {"text/plain"}}
	empty := fromProgram("POST", nil, text)
	streamed := fromProgram("POST", strings.NewReader("unseen"), text)
	if alwaysDigest(t, streamed) != "" {
		t.Error("it can be always allowed")
	}
	for _, digest := range []string{"", alwaysDigest(t, empty)} {
		p := allowingAlways(t, "POST", digest)
		if outcome(p, empty) != "auto" || outcome(p, streamed) != "prompt" {
			t.Errorf("digest %q does not tell an empty body from a streamed one", digest)
		}
	}
}

func TestAnAlwaysEntryCoversNoMoreThanTheRangeThatItShowed(t *testing.T) {
	read := func(byteRange string) Request {
		header := http.Header{}
		if byteRange != "" {
			header.Set("Range", byteRange)
		}
		return fromProgram("GET", nil, header)
	}
	for _, c := range []struct{ shown, asked, want string }{
		{"", "bytes=0-9", "auto"},
		{"bytes=0-9", "bytes=0-9", "auto"},
		{"bytes=0-9", "bytes=10-", "prompt"},
		{"bytes=0-9", "", "prompt"},
	} {
		p := allowingAlways(t, "GET", alwaysDigest(t, read(c.shown)))
		if got := outcome(p, read(c.asked)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
