package mask

import (
	"errors"
	"fmt"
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
		if offset < 0 || at+offset+placeholderLength > len(text) {
			return found
		}
		found = append(found, span{Start: at + offset, End: at + offset + placeholderLength})
		at += offset + len(placeholderPrefix)
	}
}

// takenIn returns the placeholders that a host's file has as plain text, since a command once copied them.
func takenIn(text string) map[string]bool {
	taken := map[string]bool{}
	for _, found := range placeholdersIn(text) {
		taken[found.In(text)] = true
	}
	return taken
}

// withPlaceholders replaces secrets in such a way that secretsBehind gets them back.
func withPlaceholders(text string, secrets []span) (string, error) {
	taken := takenIn(text)
	var shown strings.Builder
	at := 0
	number := 0
	for _, secret := range withClearEnds(text, secrets) {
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
	taken := takenIn(base)
	var secrets []secret
	var around []string
	at := 0
	for _, found := range placeholdersIn(shown) {
		if !taken[found.In(shown)] && found.Start >= at {
			secrets = append(secrets, secret{placeholder: found.In(shown), offset: found.Start})
			around = append(around, shown[at:found.Start])
			at = found.End
		}
	}
	rest, ok := strings.CutSuffix(base, shown[at:])
	if !ok || len(secrets) == 0 && rest != "" {
		return nil, errNotShown
	}
	if len(secrets) == 0 {
		return nil, nil
	}
	rest, ok = strings.CutPrefix(rest, around[0])
	for i := 0; ok && i < len(secrets)-1; i++ {
		secrets[i].value, rest, ok = strings.Cut(rest, around[i+1])
	}
	if !ok {
		return nil, errNotShown
	}
	secrets[len(secrets)-1].value = rest
	return secrets, nil
}
