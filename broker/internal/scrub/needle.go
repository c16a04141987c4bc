package scrub

import (
	"slices"
	"unicode/utf8"
)

// A needle is one spelling of a secret. Any of its characters may appear escaped.
type needle struct {
	text string
	// wraps allows line breaks within it, as in MIME and in GitHub's base64.
	wraps bool
}

// maxSpread bounds how many bytes of text one byte of a needle can take up, on average.
const maxSpread = 64

// special marks the bytes that can stand for something other than themselves.
var special = [256]bool{'%': true, '\\': true, '&': true, '+': true, '\n': true, '\r': true, 0: true}

// skipPadding steps over the zero bytes that stand between the ASCII characters of UTF-16 and UTF-32 text.
func skipPadding(text []byte, at int) int {
	const most = 3
	for end := min(at+most, len(text)); at < end && text[at] == 0; {
		at++
	}
	return at
}

// progress is a place in the text, and how much of the needle lies before it.
type progress struct{ at, matched int }

// match returns where the longest occurrence at start ends, or 0. A needle may
// itself hold "%41" or "\n", so every reading of the text is followed.
func (n needle) match(text []byte, start int, room *scratch) (end int) {
	text = text[:min(len(text), start+maxSpread*len(n.text))]
	var pending [4]progress
	var seen map[progress]bool // only once the readings have branched
	for todo := append(pending[:0], progress{start, 0}); len(todo) > 0; {
		p := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		for p.matched < len(n.text) && p.at < len(text) && !special[text[p.at]] && text[p.at] == n.text[p.matched] {
			p.at++
			p.matched++
		}
		if p.matched == len(n.text) {
			end = max(end, p.at)
			continue
		}
		if p.matched > 0 {
			p.at = skipPadding(text, p.at)
		}
		if p.at == len(text) || seen[p] {
			continue
		}
		if !special[text[p.at]] {
			if text[p.at] == n.text[p.matched] {
				todo = append(todo, p)
			}
			continue
		}
		if seen == nil && len(todo) > 0 {
			seen = map[progress]bool{}
		}
		if seen != nil {
			seen[p] = true
		}
		for _, r := range readings(room.later[:0], text, p.at, maxLayers) {
			size := r.prefixOf(n.text[p.matched:])
			skip := n.wraps && p.matched > 0 && (r.char == '\n' || r.char == '\r')
			if next := (progress{r.next, p.matched + size}); (size > 0 || skip) && !slices.Contains(todo, next) {
				todo = append(todo, next)
			}
		}
	}
	return end
}

// prefixOf returns how many bytes at the start of text r stands for, or 0.
func (r reading) prefixOf(text string) int {
	if r.isByte || r.char < utf8.RuneSelf {
		if rune(text[0]) == r.char {
			return 1
		}
	} else if char, size := utf8.DecodeRuneInString(text); char == r.char {
		return size
	}
	return 0
}

func (r reading) firstByte() byte {
	var encoded [utf8.UTFMax]byte
	if encoded[0] = byte(r.char); !r.isByte { //nolint:gosec // a byte's value fits
		utf8.EncodeRune(encoded[:], r.char)
	}
	return encoded[0]
}
