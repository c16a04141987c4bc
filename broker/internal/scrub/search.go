package scrub

import (
	"encoding/binary"
	"iter"
	"strings"
)

// Matches yields the start and end of each match that starts in text[from:limit], in order. Matches can overlap, and
// can end past limit.
func (s *Scrubber) Matches(text []byte, from, limit int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		var room *searchRoom
		for at := range s.candidates(text, from, limit) {
			// The text's last byte is in no pair, so it is always a candidate. This rules it out before room is made.
			if !special[text[at]] && !s.firstBytes[text[at]] {
				continue
			}
			if room == nil {
				room = new(searchRoom)
			}
			end := s.longestMatch(text, at, room)
			if end > 0 && !yield(at, end) {
				return
			}
		}
	}
}

// stretch is how much text is searched from the start of a long run, before the next such run is looked for.
const stretch = 256

// candidates yields, in order, the offsets in text[from:limit] at which a match could start.
func (s *Scrubber) candidates(text []byte, from, limit int) iter.Seq[int] {
	return func(yield func(int) bool) {
		// A run that starts before limit can end past it.
		runs := text[:min(limit+s.leastRun, len(text))]
		for start := nextRun(runs, from, s.leastRun); start < limit; start = nextRun(runs, start+stretch, s.leastRun) {
			end := min(start+stretch, limit)
			// The byte at end is needed as the second of the last pair.
			pairs := text[:min(end+1, len(text))]
			for at := s.nextPair(pairs, start); at < end; at = s.nextPair(pairs, at+1) {
				if !yield(at) {
					return
				}
			}
		}
	}
}

// A searchRoom is the memory for lists of readings, which is allocated once for a whole text.
type searchRoom struct {
	// atStart is for a candidate's first character, and within is for the rest while that list is in use.
	atStart [24]reading
	within  [24]reading
}

// longestMatch returns the end of the longest match of any needle that begins at start, or 0 if there is none.
func (s *Scrubber) longestMatch(text []byte, start int, room *searchRoom) (end int) {
	for _, r := range appendReadings(room.atStart[:0], text, start, maxLayers) {
		first := r.firstByte()
		if !s.firstBytes[first] {
			continue
		}
		for _, n := range s.needles {
			if n.text[0] == first {
				end = max(end, n.match(text, start, room.within[:0]))
			}
		}
	}
	return end
}

// nextPair returns the first offset, from at on, whose pair of bytes can begin a match. If there is none, it
// returns the offset of the last byte, or at if that is greater.
func (s *Scrubber) nextPair(text []byte, at int) int {
	pairs := &s.firstPairs
	// This loop is most of the cost of a body in base64, so it tests the seven pairs in eight bytes from one load.
	for ; at+8 <= len(text); at += 7 {
		word := binary.LittleEndian.Uint64(text[at:])
		if pairs[word&0xffff] || pairs[word>>8&0xffff] || pairs[word>>16&0xffff] || pairs[word>>24&0xffff] ||
			pairs[word>>32&0xffff] || pairs[word>>40&0xffff] || pairs[word>>48] {
			break
		}
	}
	for at+1 < len(text) && !pairs[pair(text[at], text[at+1])] {
		at++
	}
	return at
}

// pair returns the index in firstPairs of two bytes, which is what a little-endian load of them gives.
func pair(first, second byte) uint16 {
	return uint16(first) | uint16(second)<<8
}

// markEscapePairs marks the pairs that begin an escape which could stand for any character, whatever the needles are.
// The second byte may be the start of the escape's body, an escape of that, or padding.
func (s *Scrubber) markEscapePairs() {
	for _, second := range []byte("ux" + introducers + "\x00") {
		s.firstPairs[pair('\\', second)] = true
	}
	for _, second := range []byte("0123456789abcdefABCDEF" + introducers + "\x00") {
		s.firstPairs[pair('%', second)] = true
	}
	for second := range 256 {
		s.firstPairs[pair('&', byte(second))] = true
	}
}

// markNeedlePairs marks the other pairs that can begin a match of n. A pair that is missed here is a secret that leaks.
func (s *Scrubber) markNeedlePairs(n needle) {
	first := n.text[0]
	s.firstBytes[first] = true
	if short := strings.IndexByte(shortMeanings, first); short >= 0 {
		s.firstPairs[pair('\\', shortEscapes[short])] = true
	}
	for second := range 256 {
		if len(n.text) == 1 || byte(second) == n.text[1] || special[second] {
			s.firstPairs[pair(first, byte(second))] = true
		}
		if first == ' ' {
			s.firstPairs[pair('+', byte(second))] = true
		}
	}
}
