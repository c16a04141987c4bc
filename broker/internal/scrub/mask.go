package scrub

// Mask stands in for a secret.
const Mask = "[redacted]"

// maskByte returns byte i of a mask of any length: Mask, and then asterisks.
func maskByte(i int) byte {
	if i < len(Mask) {
		return Mask[i]
	}
	return '*'
}

// AppendMask appends a mask of exactly length bytes, which keeps a body's length and offsets true.
func AppendMask(text []byte, length int) []byte {
	for i := range length {
		text = append(text, maskByte(i))
	}
	return text
}

// An overwriter masks secrets in place, in a text that it sees piece by piece.
type overwriter struct {
	scrubber *Scrubber
	count    int
	// left is how many bytes at the start of the next piece belong to a secret that began in an earlier one.
	left int
	// written is how much of the current mask has been written.
	written int
}

// overwrite masks text[:limit]. The rest of text is only read, and must be the start of the next piece.
func (o *overwriter) overwrite(text []byte, limit int) {
	// Masks are written behind the search, since a match can start within another.
	from, to := 0, o.left
	for start, end := range o.scrubber.Matches(text, 0, limit) {
		if start >= to {
			o.fill(text[from:to])
			from = start
			o.written = 0
			o.count++
		}
		to = max(to, end)
	}
	o.fill(text[from:min(to, limit)])
	o.left = max(to-limit, 0)
}

// fill leaves zero bytes as they are, so that the mask is still text in UTF-16.
func (o *overwriter) fill(secret []byte) {
	for i, b := range secret {
		if b != 0 {
			secret[i] = maskByte(o.written)
			o.written++
		}
	}
}

// Overwrite masks each secret in text in place, with a mask of its own length. It returns how many there were.
func (s *Scrubber) Overwrite(text []byte) int {
	o := overwriter{scrubber: s}
	o.overwrite(text, len(text))
	return o.count
}
