package credential

import "strings"

const (
	quotes = "\"'`"
	// wordEnds separate the words of a text.
	wordEnds = spaces + quotes + ",;(){}[]<>#"
)

// inWords finds the secrets in a text that may have many parts: URLs, settings such as those of a connection string or
// a command line, and random words.
func inWords(named meaning, text string, depth int) []Span {
	var found []Span
	for at := 0; at < len(text); {
		rest := text[at:]
		if skipped := lengthOf(rest, wordEnds); skipped > 0 {
			at += skipped
			continue
		}
		spans, length := inFirstWord(named, rest, depth)
		found = append(found, Shift(spans, at)...)
		at += length
	}
	return found
}

// inFirstWord finds the secrets in what starts at text's first word, and says how long that is.
func inFirstWord(named meaning, text string, depth int) (found []Span, length int) {
	if startsURL(text) {
		url := firstURL(text)
		return inURL(named, url, depth), len(url)
	}
	word := text[:lengthUntil(text, wordEnds)]
	if secret, ok := inAddress(word); ok {
		return []Span{secret}, len(word)
	}
	if name, value, ok := firstSetting(text); ok {
		found = Shift(find(meaningWithin(named, name), value.In(text), depth), value.Start)
		return found, value.End
	}
	word = strings.TrimRight(word, ".")
	if named >= neutral && isRandom(word) {
		found = []Span{{End: len(word)}}
	}
	return found, max(len(word), 1)
}

// meaningWithin returns the meaning of a name inside a value.
func meaningWithin(outer meaning, name string) meaning {
	inner := meaningOf(name)
	if inner == password || outer != public {
		return inner
	}
	return public
}

// firstSetting reads `name=value`, `"name": "value"`, `Name: value` or `--name value`. The first quote is not in text.
func firstSetting(text string) (name string, value Span, ok bool) {
	name = text[:lengthOf(text, tokenBytes)]
	rest := text[len(name):]
	afterQuote := strings.TrimLeft(rest, quotes+`\`)
	afterSpace := strings.TrimLeft(afterQuote, " \t")
	switch {
	case name == "":
		return "", Span{}, false
	case strings.HasPrefix(afterSpace, "="):
		// Base64 ends in "=", and is no name.
		value = valueAt(text, len(text)-len(afterSpace)+1)
		return name, value, !isRandom(name) && strings.Trim(value.In(text), "=") != ""
	case strings.HasPrefix(afterQuote, ":") && afterQuote != rest:
		return name, valueAt(text, len(text)-len(afterQuote)+1), true
	case strings.HasPrefix(rest, ":") && IsName(name):
		// In a sentence, more words follow.
		value = valueAt(text, len(name)+1)
		after := strings.TrimLeft(text[value.End:], " \t")
		return name, value, lengthOf(after, alphanumeric) == 0
	case isScheme(name) && name[0] == 'B' && strings.HasPrefix(rest, " "):
		value = valueAt(text, len(name))
		return "token", value, !isPhrase(value.In(text))
	case name[0] == '-' && strings.HasPrefix(rest, " ") && !strings.HasPrefix(afterSpace, "-"):
		return name, valueAt(text, len(name)), true
	default:
		return "", Span{}, false
	}
}

// valueAt returns the value that starts at an offset, or after the spaces there, without its quotes.
func valueAt(text string, start int) Span {
	start += lengthOf(text[start:], " \t")
	if strings.HasPrefix(text[start:], `\"`) {
		inner, _, _ := strings.Cut(text[start+2:], `\"`)
		return Span{Start: start + 2, End: start + 2 + len(inner)}
	}
	rest := text[start:]
	if lengthOf(rest, quotes) > 0 {
		return Span{Start: start + 1, End: start + 1 + lengthInQuotes(rest[1:], rest[0])}
	}
	if lengthOf(rest, "{[") > 0 {
		return Span{Start: start, End: start} // The parts of an object or a list speak for themselves.
	}
	const valueEnds = spaces + quotes + ";"
	length := lengthUntil(rest, valueEnds)
	if isScheme(rest[:length]) && strings.HasPrefix(rest[length:], " ") {
		length += 1 + lengthUntil(rest[length+1:], valueEnds)
	}
	return Span{Start: start, End: start + len(strings.TrimRight(rest[:length], ","))}
}

// lengthInQuotes returns how many bytes come before the closing quote, or else before the line's end.
func lengthInQuotes(text string, quote byte) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case quote, '\r', '\n':
			return i
		}
	}
	return len(text)
}

// lengthUntil returns how many bytes at the start of text are not in set.
func lengthUntil(text, set string) int {
	if i := strings.IndexAny(text, set); i >= 0 {
		return i
	}
	return len(text)
}
