package scrub

import "unicode/utf8"

// The same bytes of a reply can mean several things. `%252F` is a percent sign followed by "252F" if nobody decodes
// it, a percent sign followed by "2F" to one who decodes it once, and a slash to one who decodes it twice. The scrubber
// cannot know what its client will decode, so it lists every such reading, and a secret is found if any series of
// readings spells it.

const (
	// introducers are the characters that begin an escape: in a URL, in JSON and its relatives, and in HTML.
	introducers = `%\&`
	// maxLayers is how many times over a character may be escaped, as in HTML within JSON within a URL.
	maxLayers = 3
	// maxExtraBackslashes is how many backslashes are added to one when each layer is JSON, which doubles them.
	maxExtraBackslashes = 1<<maxLayers - 1
)

func isIntroducer(char rune) bool {
	return char == '%' || char == '\\' || char == '&'
}

// A reading is one character that the text at some place can stand for.
type reading struct {
	char rune
	// isByte means that char is one byte of UTF-8, as from %C3, and not a code point, as from \u00e9.
	isByte bool
	// layers is how many escapes were undone, one after the other, to arrive at char.
	layers int8
	// extraBackslashes is how many more backslashes were read as part of this one.
	extraBackslashes int8
	// next is where the text goes on.
	next int
}

// appendReadings appends to out every reading of the text at the offset at, under no more than layers escapes.
// For `%252F` those are "%" (1 byte long), "%" (3 bytes) and "/" (5 bytes).
//
// It may overwrite all of out's spare capacity.
func appendReadings(out []reading, text []byte, at int, layers int8) []reading {
	if at >= len(text) {
		return out
	}
	// The first reading is the byte itself. The list is also the queue of work: each reading that is an introducer
	// may begin an escape, whose meaning joins the list and is looked at in its turn.
	first := len(out)
	out = append(out, reading{char: rune(text[at]), isByte: true, next: at + 1})
	body := cursor{text: text, layers: layers - 1}
	for i := first; i < len(out); i++ {
		current := &out[i]
		if current.char == '+' {
			// A form writes a space as a plus sign.
			out = append(out, reading{char: ' ', next: current.next})
			continue
		}
		if !isIntroducer(current.char) || current.layers == layers {
			continue
		}

		body.moveTo(current.next, out)
		var char rune
		var isByte bool
		switch current.char {
		case '%':
			char = body.hexByte()
			isByte = true
		case '&':
			char = body.entity()
		default:
			char, isByte = body.backslashEscape()
		}
		if char != noChar {
			out = append(out, reading{char: char, isByte: isByte, layers: current.layers + 1, next: body.at})
		}

		// A run of backslashes is also read as one backslash, which costs no layer. To undo the doubling layer by
		// layer would try every way to pair them, and a reply full of backslashes would stall the scrubber. For the
		// same reason this is not done within another escape's body, where there are fewer layers left.
		if current.char == '\\' && layers == maxLayers && current.extraBackslashes < maxExtraBackslashes {
			body.moveTo(current.next, out)
			if body.skipBackslash() {
				out = append(out, reading{
					char:             '\\',
					layers:           current.layers,
					extraBackslashes: current.extraBackslashes + 1,
					next:             body.at,
				})
			}
		}
	}
	return out
}

// prefixLength returns how many bytes at the start of text r stands for, or 0 if text starts with something else.
func (r reading) prefixLength(text string) int {
	if r.isByte || r.char < utf8.RuneSelf {
		if rune(text[0]) == r.char {
			return 1
		}
		return 0
	}
	char, size := utf8.DecodeRuneInString(text)
	if char == r.char {
		return size
	}
	return 0
}

// firstByte returns the byte that a needle must start with if r is its first character.
func (r reading) firstByte() byte {
	if r.isByte {
		return byte(r.char) //nolint:gosec // A byte's value fits.
	}
	var encoded [utf8.UTFMax]byte
	utf8.EncodeRune(encoded[:], r.char)
	return encoded[0]
}

// isPadding reports whether b is what stands between the ASCII characters of UTF-16 and UTF-32 text.
func isPadding(b byte) bool {
	return b == 0
}

// skipPadding returns the offset of the next character, which is at unless there is padding there.
func skipPadding(text []byte, at int) int {
	const maxPadding = 3
	end := min(at+maxPadding, len(text))
	for at < end && isPadding(text[at]) {
		at++
	}
	return at
}
