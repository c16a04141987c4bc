package preset_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/warden/warden/preset"
)

const searchRule = "[[rule]]\nmethods = ['GET', 'POST']\npath = '/s'\nread = true\n"

func alwaysDigest(t *testing.T, r preset.Request) string {
	t.Helper()
	g, refusal := parse(t, base+searchRule).Check(r, time.Now())
	if refusal != nil {
		t.Fatal(refusal)
	}
	return g.AlwaysDigest()
}

func allowingAlways(t *testing.T, method, digest string) *preset.Preset {
	t.Helper()
	return parse(t, base+searchRule+fmt.Sprintf("[[always]]\nmethod = %q\npath = '/s'\ndigest = %q", method, digest))
}

func TestAStoredDigestKeepsItsMeaning(t *testing.T) {
	// printf '3:q=112:content-type16:application/json\n{}' | sha256sum
	p := allowingAlways(t, "POST", "3534fe9ff9ee291ccf78e133ec9eea87e709d17ce90f3c22acc11daac9b67e9f")
	if got := outcome(p, preset.Request{Method: "POST", Path: "/s?q=1", Body: []byte("{}")}); got != "auto" {
		t.Error(got)
	}
}

func TestAStreamedBodyIsNeverAlwaysAllowed(t *testing.T) {
	empty := preset.Request{Method: "POST", Path: "/s", Relayed: true}
	empty.Headers = []preset.Field{{Name: "Content-Type", Value: "text/plain"}}
	streamed := empty
	streamed.Streamed = true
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
