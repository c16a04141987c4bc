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
	// carried is how many bytes at the start of the next piece belong to a secret that began in an earlier one.
	carried int
	// written is how much of the current mask has been written.
	written int
}

// overwrite masks text[:limit]. The rest of text is only read, and must be the start of the next piece.
func (o *overwriter) overwrite(text []byte, limit int) {
	// text[maskStart:maskEnd] is secret, and not yet masked. It is masked only once the search has passed it, since
	// another match can start within it.
	maskStart := 0
	maskEnd := o.carried
	for start, end := range o.scrubber.Matches(text, 0, limit) {
		if start >= maskEnd {
			o.fill(text[maskStart:maskEnd])
			maskStart = start
			o.written = 0
			o.count++
		}
		maskEnd = max(maskEnd, end)
	}
	o.fill(text[maskStart:min(maskEnd, limit)])
	o.carried = max(maskEnd-limit, 0)
}

// fill goes on with the current mask over secret. It leaves padding alone, so that the mask is still text in UTF-16.
func (o *overwriter) fill(secret []byte) {
	for i, b := range secret {
		if !isPadding(b) {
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
