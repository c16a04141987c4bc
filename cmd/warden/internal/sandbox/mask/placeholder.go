package mask

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/credential"
)

// A placeholder has a number of three digits, which only counts the secrets of its file.
const (
	placeholderPrefix = credential.Placeholder + "-"
	placeholderLength = len(placeholderPrefix) + 3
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
// placeholders of its own, which a command once copied. Those stay, and their numbers are not used again.
func withPlaceholders(text string, secrets []span) (string, error) {
	if len(secrets) == 0 {
		return text, nil
	}
	copies := placeholdersIn(text)
	taken := map[string]bool{}
	for _, found := range copies {
		taken[found.In(text)] = true
	}
	var shown strings.Builder
	at := 0
	number := 0
	for _, secret := range withClearEnds(text, credential.Join(slices.Concat(secrets, copies))) {
		if taken[secret.In(text)] {
			continue
		}
		placeholder := ""
		for placeholder == "" || taken[placeholder] {
			number++
			placeholder = fmt.Sprintf("%s%03d", placeholderPrefix, number)
		}
		if number > maxPlaceholders {
			return "", errTooMany
		}
		shown.WriteString(text[at:secret.Start])
		shown.WriteString(placeholder)
		at = secret.End
	}
	shown.WriteString(text[at:])
	return shown.String(), nil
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
