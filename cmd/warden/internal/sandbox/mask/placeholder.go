package mask

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/credential"
)

// A placeholder has a number of six digits.
const (
	placeholderPrefix = credential.Placeholder + "-"
	placeholderLength = len(placeholderPrefix) + 6
	maxPlaceholders   = 999
)

var (
	errTooMany  = fmt.Errorf("it has more than %d secrets", maxPlaceholders)
	errNotShown = errors.New("the copy was not made from this file")
)

// placeholdersIn returns the places of all that looks like a placeholder.
func placeholdersIn(text string) []span {
	var found []span
	for at := 0; ; {
		offset := strings.Index(text[at:], placeholderPrefix)
		if offset < 0 {
			return found
		}
		next := span{Start: at + offset, End: min(at+offset+placeholderLength, len(text))}
		at += offset + len(placeholderPrefix)
		if next.End-next.Start == placeholderLength && strings.Trim(text[at:next.End], "0123456789") == "" {
			found = append(found, next)
		}
	}
}

// withPlaceholders replaces secrets in such a way that secretsBehind gets them back. The host's file may have
// placeholders of its own, which a command once copied. Those stay.
func (d document) withPlaceholders(secrets []span) string {
	if len(secrets) == 0 {
		return d.text
	}
	copies := placeholdersIn(d.text)
	taken := map[string]bool{}
	var shown strings.Builder
	at := 0
	for _, secret := range withClearEnds(d.text, credential.Join(slices.Concat(secrets, copies))) {
		if i, ok := slices.BinarySearchFunc(copies, secret.Start, compareToOffset); ok && copies[i] == secret {
			continue
		}
		f, _ := d.fieldAt(secret.Start)
		placeholder := placeholderFor(f.key)
		for count := 2; taken[placeholder]; count++ {
			placeholder = placeholderFor(fmt.Sprint(f.key, " ", count))
		}
		taken[placeholder] = true
		shown.WriteString(d.text[at:secret.Start])
		shown.WriteString(placeholder)
		at = secret.End
	}
	shown.WriteString(d.text[at:])
	return shown.String()
}

// placeholderFor goes by a field's key alone. So a placeholder says nothing of its value, and stays the same when the
// rest of the file changes under a command that still has the old text.
func placeholderFor(key string) string {
	digest := sha256.Sum256([]byte(key))
	return fmt.Sprintf("%s%06d", placeholderPrefix, binary.BigEndian.Uint32(digest[:])%1_000_000)
}

// withClearEnds joins a secret with the next one if the text between them also starts within it. Only that text tells
// secretsBehind where a secret ends.
func withClearEnds(text string, secrets []span) []span {
	var kept []span
	for _, secret := range secrets {
		if len(kept) > 0 {
			last := &kept[len(kept)-1]
			between := text[last.End:secret.Start]
			if last.Start+strings.Index(text[last.Start:], between) != last.End {
				last.End = secret.End
				continue
			}
		}
		kept = append(kept, secret)
	}
	return kept
}

// A secret is a value that was masked.
type secret struct {
	placeholder, value string
	// offset is that of the placeholder in the text that was shown.
	offset int
}

// secretsBehind returns what the placeholders in shown stand for. It needs no Masker, so a later run with other
// options gets the same result.
func secretsBehind(shown, base string) ([]secret, error) {
	places := placeholdersIn(shown)
	if len(places) == 0 {
		return nil, errNotShown
	}
	rest, startsAlike := strings.CutPrefix(base, shown[:places[0].Start])
	rest, endsAlike := strings.CutSuffix(rest, shown[places[len(places)-1].End:])
	if !startsAlike || !endsAlike {
		return nil, errNotShown
	}
	var secrets []secret
	for i, place := range places {
		s := secret{placeholder: place.In(shown), value: rest, offset: place.Start}
		if i+1 < len(places) {
			var ok bool
			s.value, rest, ok = strings.Cut(rest, shown[place.End:places[i+1].Start])
			if !ok {
				return nil, errNotShown
			}
		}
		if s.value != s.placeholder {
			secrets = append(secrets, s)
		}
	}
	return secrets, nil
}
