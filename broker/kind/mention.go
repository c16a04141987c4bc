package kind

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxMentionBytes is the most room that one value takes in a sentence.
const maxMentionBytes = 100

// Mention returns an agent's value as it may stand in an action's sentence. A plain word, such as acme/shop, stands
// as it is. Any other value is quoted in ASCII, so it can neither pass for the sentence's own words, nor close its
// quotes with a look-alike, nor turn the text around. A long value is cut, and marked after its closing quote.
func Mention(value string) string {
	if value != "" && len(value) <= maxMentionBytes && !strings.ContainsFunc(value, isOutsideWord) {
		return value
	}
	shown := value[:min(len(value), maxMentionBytes)]
	for len(strconv.QuoteToASCII(shown)) > maxMentionBytes {
		_, size := utf8.DecodeLastRuneInString(shown)
		shown = shown[:len(shown)-size]
	}
	if shown != value {
		return strconv.QuoteToASCII(shown) + "…"
	}
	return strconv.QuoteToASCII(value)
}

func isOutsideWord(r rune) bool {
	isAlphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !isAlphanumeric && !strings.ContainsRune("/._-@+", r)
}
