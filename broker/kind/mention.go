package kind

import (
	"strconv"
	"strings"
)

// maxMentionBytes is the most that a sentence shows of one value.
const maxMentionBytes = 100

// Mention returns an agent's value as it may stand in an action's sentence. A plain word, such as acme/shop, stands
// as it is. Any other value is quoted in ASCII, so it can neither pass for the sentence's own words, nor close its
// quotes with a look-alike, nor turn the text around. A long value is cut, and marked after its closing quote.
func Mention(value string) string {
	if len(value) > maxMentionBytes {
		return strconv.QuoteToASCII(value[:maxMentionBytes]) + "…"
	}
	if value == "" || strings.ContainsFunc(value, isOutsideWord) {
		return strconv.QuoteToASCII(value)
	}
	return value
}

func isOutsideWord(r rune) bool {
	isAlphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !isAlphanumeric && !strings.ContainsRune("/._-@+", r)
}
