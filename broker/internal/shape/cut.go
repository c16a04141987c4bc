// Package shape makes a scrubbed body small enough for an agent, by selecting fields of JSON or by cutting.
package shape

import "unicode/utf8"

// Cut returns at most limit bytes of text from offset on, between characters, and where they end.
func Cut(text []byte, offset, limit int) (part []byte, end int) {
	within := func(at int) bool { return at < len(text) && !utf8.RuneStart(text[at]) }
	for offset > 0 && within(offset) {
		offset--
	}
	for end = min(offset+max(limit, utf8.UTFMax), len(text)); end > offset && within(end); {
		end--
	}
	return text[offset:end], end
}
