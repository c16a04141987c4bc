// Package shape makes a scrubbed body small enough for an agent, by selecting fields of JSON or by cutting.
package shape

import "unicode/utf8"

// Cut returns at most limit bytes of text from offset on, between characters, and where they end.
func Cut(text []byte, offset, limit int) (part []byte, end int) {
	isWithinCharacter := func(at int) bool { return at < len(text) && !utf8.RuneStart(text[at]) }
	for offset > 0 && isWithinCharacter(offset) {
		offset--
	}
	// A part has room for at least one character, so that reading on always makes progress.
	end = min(offset+max(limit, utf8.UTFMax), len(text))
	for end > offset && isWithinCharacter(end) {
		end--
	}
	return text[offset:end], end
}
