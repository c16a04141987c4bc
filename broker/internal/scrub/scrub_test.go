package scrub_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"html"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/warden/warden/broker/internal/scrub"
)

// TestMain fixes the property tests' seed, so that a run can be repeated.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	m.Run()
}

// secret holds every character that some layer escapes, and texts that look like escapes already.
const secret = `s3/c+r=t&"<é😀 %41\n>?~`

func jsonEscape(text string) string {
	quoted, _ := json.Marshal(text)
	return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "/", `\/`)
}

func unicodeEscape(char string) (out string) {
	for _, unit := range utf16.Encode([]rune(char)) {
		out += fmt.Sprintf(`\u%04X`, unit)
	}
	return out
}

func percentEscape(char string) (out string) {
	for _, b := range []byte(char) {
		out += fmt.Sprintf("%%%02x", b)
	}
	return out
}

// spellings are the ways to write one character.
var spellings = []func(string) string{
	func(c string) string { return c },
	percentEscape,
	unicodeEscape,
	func(c string) string { return fmt.Sprintf("&#%d;", []rune(c)[0]) },
	func(c string) string { return fmt.Sprintf("&#x%X;", []rune(c)[0]) },
	url.QueryEscape,
	jsonEscape,
	html.EscapeString,
}

// layers are the ways in which a whole text is escaped again.
var layers = []func(string) string{url.QueryEscape, url.PathEscape, jsonEscape, html.EscapeString}

func TestEveryMixOfEscapesIsMasked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		awkward := rapid.StringMatching(`[a-f0-9%&\\/+=;#"é ]{8,24}k`)
		secret := rapid.OneOf(rapid.Just(secret), awkward).Draw(t, "secret")
		form := rapid.SampledFrom([]string{
			secret,
			hex.EncodeToString([]byte(secret)),
			strings.ToUpper(hex.EncodeToString([]byte(secret))),
			base64.StdEncoding.EncodeToString([]byte(secret)),
			base64.RawURLEncoding.EncodeToString([]byte(secret)),
		}).Draw(t, "form")
		var text string
		for _, char := range form {
			text += rapid.SampledFrom(spellings).Draw(t, "spelling")(string(char))
		}
		for _, layer := range rapid.SliceOfN(rapid.SampledFrom(layers), 0, 2).Draw(t, "layers") {
			text = layer(text)
		}
		got, count := scrub.New(secret).String("(" + text + ")")
		if got != "([redacted])" || count != 1 {
			t.Fatalf("%s became %s", text, got)
		}
	})
}

func TestBase64AtEveryAlignment(t *testing.T) {
	s := scrub.New(secret)
	wrap := regexp.MustCompile(`.{7}`)
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for _, before := range []string{"", "a", "ab", "Bearer "} {
			for _, lineEnd := range []string{"", "\r\n", `\n`} {
				text := wrap.ReplaceAllString(alphabet.EncodeToString([]byte(before+secret+"!!")), "$0"+lineEnd)
				got, count := s.String(text)
				left := len(strings.ReplaceAll(got, lineEnd, "")) - len(scrub.Mask)
				// What may be left is the neighbours' base64, the characters shared with them, and the padding.
				maxLeft := (len(before)+len("!!"))*4/3 + 5
				if count != 1 || left > maxLeft {
					t.Errorf("%q became %q", text, got)
				}
			}
		}
	}
}

func TestOnlyWholeSecretsAreMasked(t *testing.T) {
	s := scrub.New("abcdefgh", "x-abcdefgh-y", "1212", "pässword")
	for text, want := range map[string]string{
		"abcdefg bcdefgh ABCDEFGH": "abcdefg bcdefgh ABCDEFGH",
		"abcdefghabcdefgh":         "[redacted][redacted]",
		"<x-abcdefgh-y>":           "<[redacted]>",
		"0121212 3":                "0[redacted] 3",
		`p\u00c3\u00a4ssword`:      "[redacted]",
		`%zz \u12 &; \`:            `%zz \u12 &; \`,
	} {
		if got, _ := s.String(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestUTF16IsMaskedUnderEscapesToo(t *testing.T) {
	wide := func(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	for _, spelling := range []string{"token/12345", `token\/12345`, "%74oken%2F12345", `\u0074oken&#47;12345`} {
		text := []byte(wide("<" + spelling + ">"))
		count := scrub.New("token/12345").Overwrite(text)
		want := wide("<" + string(scrub.AppendMask(nil, len(spelling))) + ">")
		if count != 1 || string(text) != want {
			t.Errorf("%s became %q", spelling, text)
		}
	}
}

// chunks records what a stream writes, and what of that it has flushed.
type chunks struct {
	writes  []string
	flushed string
}

func (c *chunks) Write(p []byte) (int, error) {
	c.writes = append(c.writes, string(p))
	return len(p), nil
}

func (c *chunks) Flush() error {
	c.flushed = strings.Join(c.writes, "")
	return nil
}

func TestAStreamIsScrubbedAsAWholeIs(t *testing.T) {
	s := scrub.New(secret)
	for shift := -130; shift < 5; shift++ {
		for _, edge := range []int{64 << 10, 192 << 10, 256 << 10} {
			// The first two secrets lie across a place where the stream may be cut into pieces.
			text := strings.Repeat("x", edge+shift) + unicodeEscape(secret) + secret
			text += strings.Repeat("y", 70<<10) + secret
			want := []byte(text)
			s.Overwrite(want)
			var got chunks
			count, err := s.Copy(&got, io.NopCloser(iotest.HalfReader(strings.NewReader(text))), scrub.Sized)
			if strings.Join(got.writes, "") != string(want) || count != 3 || err != nil {
				t.Fatalf("at %d%+d: %d masked, %v", edge, shift, count, err)
			}
		}
	}
}

func TestWhatIsHeldBackDoesNotDependOnTheSecret(t *testing.T) {
	writeSizes := func(tail string) (all []int) {
		var out chunks
		body := strings.NewReader(strings.Repeat("x", 200<<10) + tail)
		source := io.MultiReader(body, iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := scrub.New("abcdefgh").Copy(&out, io.NopCloser(source), scrub.Sized); err == nil {
			t.Error("the failure was lost")
		}
		for _, write := range out.writes {
			all = append(all, len(write))
		}
		return all
	}
	right := writeSizes("abcdefg")
	wrong := writeSizes("zzzzzzz")
	if len(right) == 0 || !slices.Equal(right, wrong) {
		t.Errorf("a right guess gave writes of %v, and a wrong one %v", right, wrong)
	}
}

func TestWhatAPausedStreamLetsGo(t *testing.T) {
	const token = "0123456789abcdefghijklmnopqrstuvwxyz"
	encoded := base64.StdEncoding.EncodeToString([]byte(token))
	sha := strings.Repeat("0a", 20)
	// A step is what the upstream sends before it pauses, and all that has been flushed 100 ms later.
	type step struct{ sent, flushed string }
	for name, steps := range map[string][]step{
		"lines": {
			{"{\"a\":1}\n{\"b\"", "{\"a\":1}\n"},
			{":2}\r\n", "{\"a\":1}\n{\"b\":2}\r\n"},
		},
		"a path":   {{"in /usr/local/lib/node_modules\n", "in /usr/local/lib/node_modules\n"}},
		"progress": {{"10%\r", "10%\r"}},
		"half a token": {
			{"a " + token[:20], ""},
			{token[20:] + ".\n", "a [redacted]" + strings.Repeat("*", 26) + ".\n"},
		},
		"wrapped": {
			{"a\n" + encoded[:20] + "\r\n", "a\n"},
			{encoded[20:40] + "\r\n", "a\n"},
			{encoded[40:] + "\n", "a\n[redacted]" + strings.Repeat("*", 42) + "\n"},
		},
		"commits": {
			{"a " + sha + "\n", ""},
			{"b " + sha + "\n", "a " + sha + "\n"},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			reader, writer := io.Pipe()
			defer writer.Close()
			var out chunks
			go func() { _, _ = scrub.New(token).Copy(&out, reader, scrub.Open) }()
			for _, step := range steps {
				_, _ = io.WriteString(writer, step.sent)
				time.Sleep(100 * time.Millisecond)
				synctest.Wait()
				if out.flushed != step.flushed {
					t.Errorf("%s: after %q, %q was flushed", name, step.sent, out.flushed)
				}
			}
		})
	}
}

// FuzzScrubber compares the scrubber with the obvious way: decode, and look.
func FuzzScrubber(f *testing.F) {
	const token = "tok/1+a"
	seeds := []string{token, "a tok%2F1%2ba", `tok\/1\u002ba`, "tok&#47;1&plus;a", "tok/1+", `\\\\%%%&&&`}
	for _, seed := range seeds {
		f.Add(seed)
	}
	s := scrub.New(token)
	entity := regexp.MustCompile(`&#?\w{1,20};`)
	f.Fuzz(func(t *testing.T, text string) {
		got, count := s.String(text)
		if count == 0 && got != text {
			t.Fatalf("%q was changed to %q", text, got)
		}
		var fromJSON string
		_ = json.Unmarshal([]byte(`"`+got+`"`), &fromJSON)
		fromURL, _ := url.PathUnescape(got)
		fromHTML := entity.ReplaceAllStringFunc(got, html.UnescapeString)
		for _, decoded := range []string{got, fromJSON, fromURL, fromHTML} {
			if strings.Contains(decoded, token) {
				t.Fatalf("%q became %q", text, got)
			}
		}
	})
}

func BenchmarkScrub(b *testing.B) {
	s := scrub.New("ghp_0123456789abcdefghijklmnopqrstuvwxyz")
	for name, unit := range map[string]string{
		"json": `{"id":1296269,"name":"Hello-World","url":"https://api.example.com/repos/o/r",` +
			`"sha":"6dcb09b5b57875f334f61aebed695e2e"},`,
		"escapes": `\u003cp\u003e\"caf\u00e9\"\n a%20b &amp; &#39;`,
		// The rest are the texts that cost the scrubber most.
		"backslashes":         `\`,
		"percent-backslashes": "%5C",
		"unicode-backslashes": `\u005c`,
		"introducers":         `%&\`,
		"percents":            "%25",
		"amps":                "&&a",
	} {
		text := bytes.Repeat([]byte(unit), 1<<20/len(unit))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				s.Bytes(text)
			}
		})
	}
}
