// Package credential says whether a name or a value looks like a credential, and which part of a value is the secret.
//
// It goes by looks alone, and reads no store. In doubt, a value is a secret.
package credential

import (
	"slices"
	"strings"

	"github.com/warden/warden/preset"
)

// Placeholder is what Warden puts in a secret's place. It is no secret itself, even with a number after it.
const Placeholder = preset.Placeholder

// A Span is the part text[Start:End] of a text.
type Span struct{ Start, End int }

// In returns the part of text that s covers.
func (s Span) In(text string) string { return text[s.Start:s.End] }

// Shift returns spans as they lie in a text that has offset more bytes in front.
func Shift(spans []Span, offset int) []Span {
	shifted := make([]Span, len(spans))
	for i, span := range spans {
		shifted[i] = Span{Start: span.Start + offset, End: span.End + offset}
	}
	return shifted
}

// Join returns spans in order, with those that overlap or touch made one.
func Join(spans []Span) []Span {
	var joined []Span
	byStart := func(a, b Span) int { return a.Start - b.Start }
	for _, span := range slices.SortedFunc(slices.Values(spans), byStart) {
		last := len(joined) - 1
		if last >= 0 && span.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, span.End)
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}

// IsName reports whether a variable, key, header or flag is named like a credential, in any case and with any
// separators. Where there is a value, [Holds] knows better.
func IsName(name string) bool { return meaningOf(name) >= key }

// Holds reports whether a value is a secret, or has one in it. The name may be empty.
func Holds(name, value string) bool { return len(Find(name, value)) > 0 }

// Find returns the secrets in a value, in order and apart from each other. Of a URL that is only the password or the
// token, and of a header only what follows "Bearer". The name is empty for a value that has none, and for free text.
func Find(name, value string) []Span { return Join(find(meaningOf(name), value, 0)) }

// IsCertain reports whether text holds a private key, or a token with an issuer's prefix. Those are secrets under any
// name, and are hardly ever anything else.
func IsCertain(text string) bool { return len(privateKeys(text))+len(tokens(public, text)) > 0 }

// maxDepth bounds how far values are looked for inside values, which keeps the time linear.
const maxDepth = 3

func find(named meaning, value string, depth int) []Span {
	if named >= key {
		secret := withoutScheme(value)
		if isSecretUnder(named, secret.In(value)) {
			return []Span{secret}
		}
	}
	found := slices.Concat(privateKeys(value), tokens(named, value))
	if depth < maxDepth {
		found = append(found, inWords(named, value, depth+1)...)
	}
	return found
}

// withoutScheme returns value without the spaces around it, and without a first word such as "Bearer".
func withoutScheme(value string) Span {
	rest := strings.TrimLeft(value, spaces)
	if first, after, ok := strings.Cut(rest, " "); ok && isScheme(first) {
		rest = strings.TrimLeft(after, spaces)
	}
	start := len(value) - len(rest)
	return Span{Start: start, End: start + len(strings.TrimRight(rest, spaces))}
}

func isScheme(word string) bool {
	return isAmong(strings.ToLower(word), "bearer basic token bot apikey")
}

// isSecretUnder reports whether all of value is a secret, given that it is named like one.
func isSecretUnder(named meaning, value string) bool {
	switch {
	case value == "", isSwitch(value), isReference(value), isExample(value):
		return false
	case named == password:
		return true
	default:
		isCount := len(value) <= 6 && consistsOf(value, digits)
		return !isCount && !isPath(value)
	}
}

// isAmong reports whether word is one of those in list, which has a space between them.
func isAmong(word, list string) bool {
	for listed := range strings.SplitSeq(list, " ") {
		if listed == word {
			return true
		}
	}
	return false
}
