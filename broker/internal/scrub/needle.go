package scrub

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// A needle is a text to look for: a secret as it is, or in an encoding such as base64.
// Escapes make no further needles. Any of a needle's characters may be escaped, which match allows for.
type needle struct {
	text string
	// mayWrap allows line ends within it, as in MIME and in GitHub's base64.
	mayWrap bool
}

// needlesFor returns secret in each of the encodings that a reply may have it in.
func needlesFor(secret string) []needle {
	// Many servers read a header as Latin-1, and so echo each byte past ASCII as a character of its own.
	asLatin1, _ := charmap.ISO8859_1.NewDecoder().String(secret) // Every byte is valid in Latin-1.
	needles := []needle{{text: secret}, {text: asLatin1}}

	inHex := hex.EncodeToString([]byte(secret))
	encodings := slices.Concat(
		[]string{inHex, strings.ToUpper(inHex)},
		base64Forms(secret, base64.StdEncoding),
		base64Forms(secret, base64.URLEncoding),
	)
	// A shorter encoding would match all over a reply.
	const minEncodedLength = 4
	for _, text := range encodings {
		if len(text) >= minEncodedLength {
			needles = append(needles, needle{text: text, mayWrap: true})
		}
	}
	return needles
}

// base64Forms returns the base64 of secret by itself, and as it appears within the base64 of a longer text.
func base64Forms(secret string, alphabet *base64.Encoding) []string {
	alone := alphabet.EncodeToString([]byte(secret))
	forms := []string{alone, strings.TrimRight(alone, "=")}

	// Base64 encodes three bytes at a time, so within a longer text a secret has one of three alignments. A character
	// at either end may mix bits of the secret with bits of its neighbours, and those characters are left out.
	const bitsPerChar = 6
	for bytesBefore := range 3 {
		encoded := alphabet.EncodeToString(append(make([]byte, bytesBefore), secret...))
		startBit := 8 * bytesBefore
		endBit := startBit + 8*len(secret)
		start := (startBit + bitsPerChar - 1) / bitsPerChar
		end := endBit / bitsPerChar
		if start < end {
			forms = append(forms, encoded[start:end])
		}
	}
	return forms
}

// maxSpread bounds how many bytes of text one byte of a needle can take up, on average, and so the work for one match.
const maxSpread = 64

// special marks the bytes that a match cannot simply compare: those that can stand for another character, and those
// that it may have to step over.
var special = [256]bool{'%': true, '\\': true, '&': true, '+': true, '\n': true, '\r': true, 0: true}

// A partialMatch says that the text up to the offset at can be read as the first matched bytes of a needle.
type partialMatch struct {
	at      int
	matched int
}

// match returns the end of the longest occurrence of n that begins at start, or 0 if there is none.
// It overwrites scratch's capacity.
//
// It cannot just decode the text and compare, since a secret may itself hold "%41" or "\n". So it searches: wherever
// the text has several readings, it follows each one that agrees with the needle.
func (n needle) match(text []byte, start int, scratch []reading) (end int) {
	text = text[:min(len(text), start+maxSpread*len(n.text))]

	// todo holds the partial matches that are still to be followed. It seldom outgrows its room on the stack.
	var room [4]partialMatch
	todo := append(room[:0], partialMatch{at: start})
	// followed keeps the search from taking exponential time where branches part and meet again. Most searches never
	// branch, so it is made only when one does.
	var followed map[partialMatch]bool

	for len(todo) > 0 {
		current := n.extendOverPlainText(text, todo[len(todo)-1])
		todo = todo[:len(todo)-1]
		if current.matched == len(n.text) {
			end = max(end, current.at)
			continue
		}
		if current.at == len(text) || !special[text[current.at]] || followed[current] {
			continue
		}

		if followed == nil && len(todo) > 0 {
			followed = map[partialMatch]bool{}
		}
		if followed != nil {
			followed[current] = true
		}
		for _, r := range appendReadings(scratch, text, current.at, maxLayers) {
			next, agrees := n.extendOverReading(r, current)
			if agrees && !slices.Contains(todo, next) {
				todo = append(todo, next)
			}
		}
	}
	return end
}

// extendOverPlainText extends m over ordinary bytes and the padding between them. It stops at the end of the needle or
// of the text, at a special byte, or at a byte that differs from the needle's.
func (n needle) extendOverPlainText(text []byte, m partialMatch) partialMatch {
	for m.matched < len(n.text) {
		// A binary secret has such bytes of its own.
		if m.matched > 0 && !isPadding(n.text[m.matched]) {
			m.at = skipPadding(text, m.at)
		}
		if m.at == len(text) || special[text[m.at]] || text[m.at] != n.text[m.matched] {
			break
		}
		m.at++
		m.matched++
	}
	return m
}

// extendOverReading extends m over r, a reading of the text at m. It returns false if r does not fit the needle there.
func (n needle) extendOverReading(r reading, m partialMatch) (partialMatch, bool) {
	length := r.prefixLength(n.text[m.matched:])
	isWrap := n.mayWrap && m.matched > 0 && (r.char == '\n' || r.char == '\r')
	return partialMatch{at: r.next, matched: m.matched + length}, length > 0 || isWrap
}
