package keychain

import (
	"crypto/sha256"
	"slices"
	"strings"
)

const (
	// minRecognised is the length below which a value is too likely to be something else as well, such as "true".
	minRecognised = 6
	// minContained is the length from which a value is also recognised within a longer text.
	minContained = 8
)

// A Fingerprint lets a value be recognised, and not read. It must be kept sealed, since a weak value can be guessed
// from it. The zero value recognises nothing.
type Fingerprint struct {
	Length int `json:"length"`
	// Hint spares a search the digest at nearly every offset.
	Hint   uint16            `json:"hint"`
	Digest [sha256.Size]byte `json:"digest"`
}

// Fingerprint returns that of the value without the spaces around it.
func (s Secret) Fingerprint() Fingerprint {
	value := strings.TrimSpace(s.Reveal())
	if len(value) < minRecognised {
		return Fingerprint{}
	}
	return Fingerprint{Length: len(value), Hint: hintOf(value), Digest: sha256.Sum256([]byte(value))}
}

func hintOf(text string) uint16 {
	var hint uint16
	for i := range minRecognised {
		hint = hint*251 + uint16(text[i])
	}
	return hint
}

// A Recogniser finds values by their fingerprints. The zero value knows none.
type Recogniser struct {
	// lengths are those of the values with a hint.
	lengths map[uint16][]int
	digests map[[sha256.Size]byte]bool
}

// NewRecogniser returns a Recogniser, which is safe for concurrent use.
func NewRecogniser(fingerprints []Fingerprint) Recogniser {
	r := Recogniser{lengths: map[uint16][]int{}, digests: map[[sha256.Size]byte]bool{}}
	for _, f := range fingerprints {
		if f.Length >= minRecognised && !slices.Contains(r.lengths[f.Hint], f.Length) {
			r.lengths[f.Hint] = append(r.lengths[f.Hint], f.Length)
		}
		r.digests[f.Digest] = true
	}
	return r
}

// Find calls found for each part text[start:end] that is one of the values.
func (r Recogniser) Find(text string, found func(start, end int)) {
	for start := 0; len(r.lengths) > 0 && start+minRecognised <= len(text); start++ {
		for _, length := range r.lengths[hintOf(text[start:])] {
			end := start + length
			if end > len(text) || length < minContained && length < len(text) {
				continue
			}
			if r.digests[sha256.Sum256([]byte(text[start:end]))] {
				found(start, end)
			}
		}
	}
}
