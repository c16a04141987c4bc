package keychain

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSecretBytes is the size of the largest value.
const MaxSecretBytes = 64 << 10

const placeholder = "[secret]"

// Secret is a value that cannot be printed, logged or encoded by accident.
type Secret struct {
	// If a Secret is in an unexported field, fmt skips its methods and walks it by reflection.
	// It then finds only this label, and a function that it cannot see into.
	label  string
	reveal func() string
}

// NewSecret wraps value.
func NewSecret(value string) Secret {
	return Secret{label: placeholder, reveal: func() string { return value }}
}

// ReadSecret takes a value as a person types, pipes or saves it, without its byte-order mark or final line end.
// Its errors quote nothing of the value, so the caller can show them.
func ReadSecret(r io.Reader) (Secret, error) {
	text := transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	// One byte more than the largest value and its line end is enough to tell that a value is too large.
	const readLimit = MaxSecretBytes + int64(len("\r\n")) + 1
	value, err := io.ReadAll(io.LimitReader(text, readLimit))
	if err != nil {
		return Secret{}, fmt.Errorf("reading the value: %w", err)
	}
	if line, ok := bytes.CutSuffix(value, []byte("\n")); ok {
		value = bytes.TrimSuffix(line, []byte("\r"))
	}
	switch {
	case len(value) > MaxSecretBytes:
		return Secret{}, errors.New("the value is larger than 64 KiB")
	case len(bytes.TrimSpace(value)) == 0:
		return Secret{}, errors.New("the value is empty; type it at the prompt, or pipe it in")
	case !utf8.Valid(value) || bytes.IndexByte(value, 0) >= 0:
		return Secret{}, errors.New("the value is not UTF-8 text; store a binary key in base64")
	}
	return NewSecret(string(value)), nil
}

// Reveal returns the value. A test lists the few packages that may call it.
func (s Secret) Reveal() string {
	if s.reveal == nil {
		return ""
	}
	return s.reveal()
}

// Digest tells two values apart without revealing either. Keep it in memory: a weak value can be guessed from it.
func (s Secret) Digest() [sha256.Size]byte { return sha256.Sum256([]byte(s.Reveal())) }

// Format prints the placeholder, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, placeholder) }

// LogValue logs the placeholder.
func (Secret) LogValue() slog.Value { return slog.StringValue(placeholder) }

// MarshalText encodes the placeholder.
func (Secret) MarshalText() ([]byte, error) { return []byte(placeholder), nil }
