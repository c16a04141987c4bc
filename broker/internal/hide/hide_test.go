package hide_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warden/warden/broker/internal/hide"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "500")
	m.Run()
}

var (
	fields = hide.Fields{Names: []string{"key"}, OwnPath: "/own"}
	hex    = strings.Repeat("0f", 32)
)

const (
	withheld  = "withheld"
	unchanged = "unchanged"
)

var cases = map[string]string{
	`{"key":"x","c":[{"key":7}]}`:               `{"key":"[redacted]","c":[{"key":"[redacted]"}]}`,
	`{"a":{"key" : [1,{"b":2}]},"c":1}`:         `{"a":{"key" : "[redacted]"},"c":1}`,
	`{"n":NaN,"t":"a` + "\t" + `\'","key":"x"}`: `{"n":NaN,"t":"a` + "\t" + `\'","key":"[redacted]"}`,
	`<b>"odd</b>{"key":"x"}`:                    `<b>"odd</b>{"key":"[redacted]"}`,
	`{"\u006bey":"x"}`:                          `{"\u006bey":"[redacted]"}`,
	"{\"key\"\n:\n\"x\"\n}":                     "{\"key\"\n:\n\"[redacted]\"\n}",
	`{"p":"{\"key\": \"a\\\"b\\\\\",\"c\":1}"}`: `{"p":"{\"key\": \"[redacted]\",\"c\":1}"}`,
	`{"p":"{\"key\":{\"a\":1}}","q":1}`:         `{"p":"{\"key\":[redacted]","q":1}`,
	`{"p":"{\u0022key\u0022:\u0022x\u0022}"}`:   `{"p":"{\u0022key\u0022:[redacted]"}`,
	`{"u":"/a?b=1\u0026key=x","v":"a\nkey: x"}`: `{"u":"/a?b=1\u0026key=[redacted]","v":"a\nkey:[redacted]"}`,

	`{"key":null,"a":{"key":""},"p":"{\"key\":null}"}`:               unchanged,
	`{"a":"the key is lost","b":["key"],"monkey":1,"key_id":2}`:      unchanged,
	"[2027-01-02 INFO] caf\xe9\ndata: {\"a\":\"a key\"}\n\n[DONE]\n": unchanged,

	`{"key":{"a":"x"},"b":1}`:             `{"key":{"[redacted]":null},"b":1}`,
	`{"key":"/own","a":{"key":"/own/x"}}`: `{"key":"/own","a":{"key":"[redacted]"}}`,

	`{"x":"<key type=\"s\">x</key>"}`:          `{"x":"<key[redacted]"}`,
	`{"x":"<td>key</td><td>x</td>"}`:           `{"x":"<td>key</td><t[redacted]"}`,
	`{"x":"**key**: x"}`:                       `{"x":"**key**:[redacted]"}`,
	`{"x":"the <b>key</b> is lost"}`:           unchanged,
	`{"x":"a&amp;key&#61;x"}`:                  `{"x":"a&amp;key&#61;[redacted]"}`,
	`{"x":"<input name=\"key\" value=\"x\">"}`: `{"x":"<input name=\"key[redacted]"}`,
	`{"x":"\u001b[36mkey\u001b[0m=x"}`:         `{"x":"\u001b[36mkey\u001b[0m=[redacted]"}`,

	`{"x":"![](/a?key=` + hex + `&b=1) c"}`:          `{"x":"![](/a?key=[redacted]&b=1) c"}`,
	`{"x":"/a?key=` + hex + `\n/b?key=` + hex + `"}`: `{"x":"/a?key=[redacted]\n/b?key=[redacted]"}`,
	`{"x":"/a?key=` + hex + `.more text"}`:           `{"x":"/a?key=[redacted]"}`,

	"\x1b[36mkey\x1b[0m=x":                  withheld,
	`{"key":"CAN`:                           withheld,
	`{"key":"CAN"ARY"}`:                     withheld,
	`{"key":NaN}`:                           withheld,
	`{'key': 'x'}`:                          withheld,
	`{"key"=>"x"}`:                          withheld,
	`{ ["key"] is "x" }`:                    withheld,
	`{"a":"a key",`:                         withheld,
	"<key>x</key>":                          withheld,
	"a=1&key=x":                             withheld,
	"\"id\",\"key\"\n1,x":                   withheld,
	"\x00\"\x00k\x00e\x00y\x00\"\x00:\x001": withheld,
}

func outcome(body string, masked []byte, err error) string {
	switch {
	case errors.Is(err, hide.ErrUnreadable):
		return withheld
	case string(masked) == body:
		return unchanged
	default:
		return string(masked)
	}
}

func TestWhatIsMaskedAndWhatIsWithheld(t *testing.T) {
	for body, want := range cases {
		masked, _, err := hide.Bytes([]byte(body), fields, hide.Plain)
		if got := outcome(body, masked, err); got != want {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
	}
}

type buffer struct{ bytes.Buffer }

func (*buffer) Flush() error { return nil }

// stream writes body in pieces, and flushes after each.
func stream(body string, size int, sizing hide.Sizing) ([]byte, error) {
	var out buffer
	w := hide.NewWriter(&out, fields, sizing)
	for piece := range slices.Chunk([]byte(body), size) {
		if _, err := w.Write(piece); err != nil {
			return nil, err
		}
		if err := w.Flush(); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

func TestAStreamIsMaskedAsAWholeIs(t *testing.T) {
	for body, want := range cases {
		masked, err := stream(body, 1, hide.Plain)
		if got := outcome(body, masked, err); got != want {
			t.Errorf("%q: got %q, want %q", body, got, want)
		}
		// The writer passes text on at 16 KiB, so the body falls on each side of that edge in turn.
		for shift := range len(body) + 2 {
			padded := strings.Repeat(" ", 8<<10-shift) + body + strings.Repeat(" ", 9<<10)
			whole, _, wholeErr := hide.Bytes([]byte(padded), fields, hide.Plain)
			masked, err := stream(padded, 16<<10, hide.Plain)
			if outcome(padded, masked, err) != outcome(padded, whole, wholeErr) {
				t.Errorf("%q differs when it is cut at %d", body, shift)
			}
		}
	}
}

func TestAnObjectsMaskIsAnObjectOfTheSameLength(t *testing.T) {
	for _, object := range []string{`{}`, `{ }`, `{"a":1}`, `{"a":123}`, `{"a":"CANARY"}`, `{"a":{"b":"a CANARY"}}`} {
		body := `{"key":` + object + `}`
		masked, _, _ := hide.Bytes([]byte(body), fields, hide.Exact)
		var typed struct{ Key struct{ A any } }
		if err := json.Unmarshal(masked, &typed); err != nil || typed.Key.A != nil || len(masked) != len(body) {
			t.Errorf("%s became %s: %v", body, masked, err)
		}
	}
}

func TestAValueThatNeverEndsIsWithheld(t *testing.T) {
	w := hide.NewWriter(&buffer{}, fields, hide.Plain)
	if _, err := w.Write([]byte(`{"key":"` + strings.Repeat("x", 2<<20))); !errors.Is(err, hide.ErrUnreadable) {
		t.Error(err)
	}
}

// document draws JSON in which CANARY is only ever within a hidden field, also in JSON within strings.
func document(t *rapid.T, depth int, hidden bool) any {
	text := rapid.StringMatching(`[a "\\\n{:]{0,6}`).Draw(t, "text")
	if hidden {
		text += "CANARY" + text
	}
	if depth == 0 {
		return text
	}
	switch rapid.IntRange(0, 4).Draw(t, "kind") {
	case 0:
		return []any{document(t, depth-1, hidden), 1}
	case 1:
		inner, _ := json.Marshal(document(t, depth-1, hidden))
		return string(inner)
	case 2:
		return text
	default:
		return map[string]any{
			"a":   document(t, depth-1, hidden),
			"key": document(t, depth-1, true),
			"z":   document(t, depth-1, hidden),
		}
	}
}

func TestSoundJSONIsMaskedAndStaysSound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		body, _ := json.MarshalIndent([]any{document(t, 4, false)}, "", " ")
		masked, err := stream(string(body), rapid.IntRange(1, 100).Draw(t, "size"), hide.Exact)
		if err != nil || len(masked) != len(body) || !json.Valid(masked) || bytes.Contains(masked, []byte("CANARY")) {
			t.Fatalf("%s became %s: %v", body, masked, err)
		}
	})
}
