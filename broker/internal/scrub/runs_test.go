package scrub_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/warden/warden/broker/internal/scrub"
)

func allMatches(s *scrub.Scrubber, text string, from, limit int) (found [][2]int) {
	for start, end := range s.Matches([]byte(text), from, limit) {
		found = append(found, [2]int{start, end})
	}
	return found
}

// disguised draws token in some encoding, with any mix of escapes, wrapping and padding.
func disguised(t *rapid.T, token string) string {
	form := rapid.SampledFrom([]string{
		token, hex.EncodeToString([]byte(token)), base64.StdEncoding.EncodeToString([]byte(token)),
	}).Draw(t, "form")
	allowed := spellings[:rapid.IntRange(1, len(spellings)).Draw(t, "spellings")]
	lineEnd := rapid.SampledFrom([]string{"", "\n", "\r\n", `\n`, "&NewLine;"}).Draw(t, "line end")
	var text string
	for i, char := range form {
		if form != token && i%7 == 6 {
			text += lineEnd
		}
		text += rapid.SampledFrom(allowed).Draw(t, "spelling")(string(char))
	}
	for _, layer := range rapid.SliceOfN(rapid.SampledFrom(layers), 0, 2).Draw(t, "layers") {
		text = layer(text)
	}
	padding := rapid.SampledFrom([]string{"", "\x00"}).Draw(t, "padding")
	return strings.Join(strings.Split(text, ""), padding)
}

func TestSteppingOverTextMissesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		token := rapid.StringMatching(`([a-zA-Z0-9_.~+/=-]{8}){1,10}`).Draw(t, "token")
		filler := strings.Repeat(rapid.SampledFrom([]string{"a", `"`, "a b"}).Draw(t, "filler"), 300)
		before := filler[:rapid.IntRange(0, 300).Draw(t, "offset")]
		text := fmt.Sprintf("%s(%s)%s", before, disguised(t, token), rapid.StringN(0, 3, -1).Draw(t, "after"))
		stepping := scrub.New(token)
		// A secret that is no token has the whole text searched.
		thorough := stepping.With("not a token")

		if len(allMatches(stepping, text, 0, len(text))) == 0 {
			t.Fatalf("%s was not found in %q", token, text)
		}
		from := rapid.IntRange(0, len(before)+1).Draw(t, "from")
		limit := rapid.IntRange(from, len(text)).Draw(t, "limit")
		got := allMatches(stepping, text, from, limit)
		want := allMatches(thorough, text, from, limit)
		if !slices.Equal(got, want) {
			t.Fatalf("in %q the matches were %v, and should be %v", text, got, want)
		}
	})
}
