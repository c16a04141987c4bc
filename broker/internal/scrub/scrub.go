// Package scrub takes secrets out of a reply, however it spells them.
//
// It matches whole secrets only. If it masked fragments, an agent that can get its own text reflected could guess a
// secret one byte at a time.
//
// The parts, in the order in which to read them:
//   - needle.go turns a secret into needles, one for each encoding, and matches a needle at one place.
//   - reading.go lists what the text at one place can stand for under layers of escapes; escape.go reads one escape.
//   - search.go finds the few places in a text at which a match is worth trying, and runs.go what it can step over.
//   - mask.go writes over the matches.
//   - stream.go scrubs a body as it passes, and lines.go decides how much of a paused one can go.
package scrub

import (
	"slices"
	"strings"
)

// Scrubber finds and masks a fixed set of secrets. It is safe for concurrent use.
type Scrubber struct {
	needles []needle
	// firstPairs marks each pair of bytes that a match can begin with, so that a search costs one look-up a byte.
	firstPairs [1 << 16]bool
	// firstBytes marks each byte that a needle begins with.
	firstBytes [256]bool
	// leastRun is the length of the run that a match of any needle begins with.
	leastRun int
}

// New returns a Scrubber that finds each of secrets as it is, in hex and in base64, under any escapes.
// The caller must also pass whatever it has derived from a secret in another way, such as a token or a signature.
func New(secrets ...string) *Scrubber {
	s := &Scrubber{leastRun: maxRun}
	s.markEscapePairs()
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

// With returns a Scrubber for further secrets too. It does not change s, which may be in use.
func (s *Scrubber) With(secrets ...string) *Scrubber {
	extended := *s
	extended.needles = slices.Clip(s.needles)
	extended.addSecrets(secrets)
	return &extended
}

func (s *Scrubber) addSecrets(secrets []string) {
	for _, secret := range secrets {
		for _, n := range needlesFor(secret) {
			s.add(n)
		}
	}
}

func (s *Scrubber) add(n needle) {
	if n.text == "" || slices.Contains(s.needles, n) {
		return
	}
	s.needles = append(s.needles, n)
	s.markNeedlePairs(n)
	s.leastRun = min(s.leastRun, n.leastRun())
}

// Bytes returns text with Mask in place of each secret, and how many there were.
// If there were none, it returns text itself and not a copy.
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

// String is Bytes for a header or an error.
func (s *Scrubber) String(text string) (string, int) {
	if len(text) < s.leastRun {
		return text, 0
	}
	clean, count := s.Bytes([]byte(text))
	return string(clean), count
}

// InName reports whether a header's name, whose letter case is lost, holds a secret.
func (s *Scrubber) InName(name string) bool {
	return slices.ContainsFunc(s.needles, func(n needle) bool {
		return len(n.text) <= len(name) && strings.Contains(strings.ToLower(name), strings.ToLower(n.text))
	})
}
