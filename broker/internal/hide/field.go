package hide

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/rawjson"
)

// errIncomplete means that the text ends before a field does.
var errIncomplete = errors.New("the text ends within a hidden field")

// A value is the part of a text that must be masked. It is empty if there is none.
type value struct {
	start, end int
	// withinString is set if the mask needs no quotes of its own.
	withinString bool
}

// examine decides what to mask for the name at text[start:end]. at has read the text before the name.
func examine(text []byte, start, end int, at *syntax) (value, error) {
	if !isWholeWord(text, start, end) {
		return value{}, nil
	}
	// UTF-16 is searched, but not read.
	if bytes.IndexByte(text[start:end], 0) >= 0 {
		return value{}, ErrUnreadable
	}
	if start > 0 && text[start-1] == '"' {
		if found, isMember, err := member(text, end); isMember || err != nil {
			return found, err
		}
	}
	if !at.relyOnString() {
		return value{}, ErrUnreadable
	}
	return mention(text, start, end)
}

// leftContext is how far before a name isWholeWord looks: an escape of six characters, in UTF-32.
const leftContext = 32

// endsInEscape finds an escape or a terminal's code, whose last letter is no part of the word after it.
var endsInEscape = sync.OnceValue(func() *regexp.Regexp {
	const (
		escape = `\\[bfnrt]|(\\u00|\\x|%(25)*)[[:xdigit:]]{2}`
		// A colour code can be longer than leftContext, so its end is enough.
		colourEnd = `(\[|[;:][0-9])[0-9]*m`
	)
	return regexp.MustCompile(`(` + escape + `|` + colourEnd + `|` + terminalCode + `)$`)
})

// These are parts of patterns. Each finds a piece of syntax, plain or escaped.
const (
	terminalCode = `(\x1b|\\+(u001[bB]|x1[bB]|033|e))(\[[0-9;:?]*[A-Za-z]|\(B)`
	tagStart     = `(<|\\+u003c|(&|\\+u0026)lt;)`
	tagEnd       = `(>|\\+u003e|(&|\\+u0026)gt;)`
	closingTag   = tagStart + `\\*/[\w:.-]+` + tagEnd
)

// isWholeWord tells download_url from browser_download_url.
func isWholeWord(text []byte, start, end int) bool {
	before := text[max(start-leftContext, 0):start]
	after := text[end:min(end+leftContext, len(text))]
	isWide := bytes.IndexByte(text[start:end], 0) >= 0
	if isWide {
		before = bytes.ReplaceAll(before, []byte{0}, nil)
		after = bytes.TrimLeft(after, "\x00")
	}
	if len(after) > 0 && isWordByte(after[0]) {
		return false
	}
	if len(before) == 0 || !isWordByte(before[len(before)-1]) {
		return true
	}
	// A short name ends many words, and this spares them the pattern.
	mayEndInEscape := bytes.ContainsAny(before, "\\%\x1b") || bytes.HasSuffix(before, []byte("m"))
	return mayEndInEscape && endsInEscape().Match(before)
}

func isWordByte(b byte) bool {
	return b == '_' || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}

const space = " \t\r\n"

// member reads on from the end of a quoted name. It needs nothing that came before, so a fault there cannot blind it.
func member(text []byte, nameEnd int) (found value, isMember bool, err error) {
	// In JSON within a string, each quote has backslashes before it.
	rest := bytes.TrimLeft(text[nameEnd:], `\`)
	backslashes := len(text) - nameEnd - len(rest)
	for _, mark := range []byte(`":`) {
		if len(rest) == 0 {
			return value{}, false, errIncomplete
		}
		if rest[0] != mark {
			return value{}, false, nil
		}
		rest = bytes.TrimLeft(rest[1:], space)
	}
	start := len(text) - len(rest)
	if backslashes == 0 {
		found, err = memberValue(text, start)
		return found, true, err
	}
	quote := text[nameEnd : nameEnd+backslashes+1]
	switch {
	case bytes.HasPrefix(rest, []byte("null")):
		return value{}, true, nil
	case bytes.HasPrefix(rest, quote):
		found, err = restOfString(text, start+len(quote), backslashes)
		return found, true, err
	default:
		return value{}, false, nil
	}
}

// memberValue reads the JSON value at start. One that is null or empty is no credential, and stays.
func memberValue(text []byte, start int) (value, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text[start:]), rawjson.Lenient)
	raw, err := decoder.ReadValue()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return value{}, errIncomplete
	}
	if err != nil {
		return value{}, ErrUnreadable
	}
	end := start + len(raw)
	// Without this, a value with a quote that is not escaped would be masked only in part.
	rest := bytes.TrimLeft(text[end:], space)
	switch {
	case len(rest) == 0:
		return value{}, errIncomplete
	case rest[0] != ',' && rest[0] != '}':
		return value{}, ErrUnreadable
	case raw.Kind() == 'n' || string(raw) == `""`:
		return value{}, nil
	default:
		return value{start: start, end: end}, nil
	}
}

// restOfString returns the text from start to the end of its string, whose quotes have so many backslashes before
// them. It stops early at the end of a string that holds that one.
func restOfString(text []byte, start, backslashes int) (value, error) {
	// One backslash of the string's own text takes up this many.
	unit := 2 * (backslashes + 1)
	run := 0
	for at := start; at < len(text); at++ {
		switch b := text[at]; {
		case b == '\\':
			run++
			continue
		case b == '\n':
			return value{}, ErrUnreadable
		case b == '"' && run%unit == backslashes:
			return value{start: start, end: at - backslashes, withinString: true}, nil
		case b == '"' && run%unit != unit-1:
			return value{start: start, end: at - run%2, withinString: true}, nil
		}
		run = 0
	}
	return value{}, errIncomplete
}

// givesValue finds what follows a name in a query, XML, HTML, Markdown, YAML, JSON or a coloured log that stands within
// a JSON string.
var givesValue = sync.OnceValue(func() *regexp.Regexp {
	const (
		quoteOrSpace = `\\+"|\\+[nrt]|[' \]*\x60]|\\+u002[27]|%(25)*(2[027]|5D)|&(quot|#3[49]|#x2[27]);`
		padding      = `(` + quoteOrSpace + `|` + terminalCode + `|` + closingTag + `)*`
		sign         = `[:=]|\\+u003[ad]|%(25)*3[ade]|&(#58|#6[12]|#x3[ade]);|` + tagEnd
		// In a table or a property list, the value is the element after the name's.
		nextElement = closingTag + padding + tagStart + `[a-z]`
	)
	return regexp.MustCompile(`(?i)^` + padding + `(` + sign + `|` + nextElement + `)`)
})

// namesField finds what comes before a name in markup or a form, where the value follows at some distance.
var namesField = sync.OnceValue(func() *regexp.Regexp {
	const (
		element   = tagStart + `([\w.-]+:)?`
		attribute = `name=(\\+"|\\+u002[27]|'|&quot;)?`
	)
	return regexp.MustCompile(`(?i)(` + element + `|` + attribute + `)$`)
})

// signature finds a value whose end is certain: a link's signature in hex, and what ends a link or its parameter.
var signature = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^=([0-9a-f]{64})([&) ]|\\+(["n]|u0026))`)
})

// mention handles a name within a JSON string. Prose stays. If the name is given a value there, in whatever format,
// the rest of the string is masked. Only a link's signature is masked alone, so that the page around it can be read.
func mention(text []byte, start, end int) (value, error) {
	const lookAhead = 128
	if match := givesValue().FindIndex(text[end:min(end+lookAhead, len(text))]); match != nil {
		rest, err := restOfString(text, end+match[1], 0)
		if err != nil {
			return value{}, err
		}
		if hex := signature().FindSubmatchIndex(text[end:rest.end]); hex != nil {
			rest.end = end + hex[3]
		}
		return rest, nil
	}
	if namesField().Match(text[max(start-leftContext, 0):start]) {
		return restOfString(text, end, 0)
	}
	return value{}, nil
}
