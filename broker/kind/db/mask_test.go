package db

import (
	"testing"

	"github.com/warden/warden/broker/internal/scrub"
)

func TestAMaskLeavesJSONReadable(t *testing.T) {
	scrubber := scrub.New("9876543210", "nightingale")
	for body, want := range map[string]string{
		"{\"rows\":[\n[1, 19876543210.5]]}": "{\"rows\":[\n[1, \"[redacted]\"]]}",
		`["a nightingale b",7]`:             `["a [redacted] b",7]`,
		`["a\nightingale",7]`:               `["[redacted]",7]`,
		"9876543210\n\"x\"":                 "\"[redacted]\"\n\"x\"",
		"no JSON: 9876543210":               "no JSON: [redacted]",
	} {
		clean, _ := scrubber.Bytes([]byte(body))
		if got := keepJSON([]byte(body), scrubber)(clean).Body; string(got) != want {
			t.Errorf("%s became %s", body, got)
		}
	}
}
