// Package scrub takes secrets out of a reply, however it spells them.
//
// It matches whole secrets only. If it masked fragments, an agent that can get
// its own text reflected could guess a secret one byte at a time.
package scrub

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// Scrubber is safe for concurrent use.
type Scrubber struct {
	needles []needle
	// starts holds each pair of bytes that a match can begin with, so the scan costs one look-up a byte.
	starts [1 << 16]bool
	first  [256]bool
}

// New returns a Scrubber for secrets, and whatever was derived from them.
func New(secrets ...string) *Scrubber {
	s := &Scrubber{}
	for _, second := range []byte(introducers + "ux\x00") {
		s.starts[pair('\\', second)] = true
	}
	for _, second := range []byte(introducers + "0123456789abcdefABCDEF\x00") {
		s.starts[pair('%', second)] = true
	}
	for second := range 256 {
		s.starts[pair('&', byte(second))] = true
	}
	s.addSecrets(secrets)
	return s
}

// ForWords returns a Scrubber that finds words under any escapes, but not in hex or base64.
func ForWords(words ...string) *Scrubber {
	s := New()
	for _, word := range words {
		s.add(needle{text: word})
	}
	return s
}

// With returns a Scrubber for further secrets too.
func (s *Scrubber) With(secrets ...string) *Scrubber {
	more := *s
	more.needles = slices.Clip(s.needles)
	more.addSecrets(secrets)
	return &more
}

func (s *Scrubber) addSecrets(secrets []string) {
	for _, secret := range secrets {
		for _, n := range spellings(secret) {
			s.add(n)
		}
	}
}

// spellings returns the encodings of secret. Escapes are dealt with while matching.
func spellings(secret string) []needle {
	misread, _ := charmap.ISO8859_1.NewDecoder().String(secret) // how many servers decode a header
	all := []needle{{text: secret}, {text: misread}}
	encoded := func(text string) {
		if len(text) >= 4 { // anything shorter would match all over
			all = append(all, needle{text: text, wraps: true})
		}
	}
	encoded(hex.EncodeToString([]byte(secret)))
	encoded(strings.ToUpper(hex.EncodeToString([]byte(secret))))
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		whole := alphabet.EncodeToString([]byte(secret))
		encoded(whole)
		encoded(strings.TrimRight(whole, "="))
		for offset := range 3 {
			// Keep the characters that depend on the secret alone, and not on its neighbours.
			text := alphabet.EncodeToString(append(make([]byte, offset), secret...))
			if from, to := (8*offset+5)/6, 8*(offset+len(secret))/6; from < to {
				encoded(text[from:to])
			}
		}
	}
	return all
}

func (s *Scrubber) add(n needle) {
	if n.text == "" || slices.Contains(s.needles, n) {
		return
	}
	s.needles = append(s.needles, n)
	s.first[n.text[0]] = true
	if short := strings.IndexByte(shortMeanings, n.text[0]); short >= 0 {
		s.starts[pair('\\', shortEscapes[short])] = true
	}
	for second := range 256 {
		if len(n.text) == 1 || byte(second) == n.text[1] || special[second] {
			s.starts[pair(n.text[0], byte(second))] = true
		}
		if n.text[0] == ' ' {
			s.starts[pair('+', byte(second))] = true
		}
	}
}

func pair(first, second byte) uint16 { return uint16(first) | uint16(second)<<8 }

// Matches yields the start and end of each match that starts in text[from:limit], in order. Matches can overlap.
func (s *Scrubber) Matches(text []byte, from, limit int) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		var room *scratch
		searched := text[:min(limit+1, len(text))]
		for at := s.nextCandidate(searched, from); at < limit; at = s.nextCandidate(searched, at+1) {
			// The last byte has no pair, so it is always a candidate.
			if !special[text[at]] && !s.first[text[at]] {
				continue
			}
			if room == nil {
				room = new(scratch)
			}
			if end := s.longestMatch(text, at, room); end > 0 && !yield(at, end) {
				return
			}
		}
	}
}

// Bytes returns text with each secret masked, and how many there were. It does not copy text that has none.
func (s *Scrubber) Bytes(text []byte) (clean []byte, count int) {
	done := 0
	for start, end := range s.Matches(text, 0, len(text)) {
		// A match that overlaps the last one shares its mask.
		if start >= done {
			clean = append(clean, text[done:start]...)
			clean = append(clean, Mask...)
			count++
		}
		done = max(done, end)
	}
	if count == 0 {
		return text, 0
	}
	return append(clean, text[done:]...), count
}

// InName reports whether a header's name, whose letter case is lost, holds a secret.
func (s *Scrubber) InName(name string) bool {
	return slices.ContainsFunc(s.needles, func(n needle) bool {
		return len(n.text) <= len(name) && strings.Contains(strings.ToLower(name), strings.ToLower(n.text))
	})
}

// String is Bytes for a header or an error.
func (s *Scrubber) String(text string) (string, int) {
	out, count := s.Bytes([]byte(text))
	return string(out), count
}

func (s *Scrubber) nextCandidate(text []byte, at int) int {
	starts := &s.starts
	for ; at+8 <= len(text); at += 7 { // seven pairs from one load, since this loop is most of a large call's cost
		w := binary.LittleEndian.Uint64(text[at:])
		if starts[w&0xffff] || starts[w>>8&0xffff] || starts[w>>16&0xffff] || starts[w>>24&0xffff] ||
			starts[w>>32&0xffff] || starts[w>>40&0xffff] || starts[w>>48] {
			break
		}
	}
	for at+1 < len(text) && !starts[pair(text[at], text[at+1])] {
		at++
	}
	return at
}

// scratch is room for readings, allocated once for a whole text.
type scratch struct{ first, later [24]reading }

// longestMatch returns where the longest secret that starts at start ends, or 0.
func (s *Scrubber) longestMatch(text []byte, start int, room *scratch) (end int) {
	for _, r := range readings(room.first[:0], text, start, maxLayers) {
		if first := r.firstByte(); s.first[first] {
			for _, n := range s.needles {
				if n.text[0] == first {
					end = max(end, n.match(text, start, room))
				}
			}
		}
	}
	return end
}
