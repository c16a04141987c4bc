package httpapi

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/warden/warden/preset"
)

// These may stand unescaped on the wire, beside letters and digits. Neither has ";", since some servers split on it.
const (
	pathChars  = "-._~!$&'()*+,=:@/%"
	queryChars = pathChars + "?[]"
)

var leftoverEscape = preset.LazyRegexp(`%([0-9a-fA-F]{2}|[uU][0-9a-fA-F]{4})`)

// decodePath decodes raw once, and refuses a path that an upstream could read differently from the allow-list.
func decodePath(raw string) (string, error) {
	if !strings.HasPrefix(raw, "/") {
		return "", errors.New(`must start with "/"; it is relative to the preset's base URL`)
	}
	if strings.ContainsAny(raw, ";#") {
		return "", errors.New(`has a raw ";" or "#"; write %3B or %23 if it is part of a name`)
	}
	path, err := url.PathUnescape(raw)
	if err != nil {
		return "", errors.New(`has a bad percent-escape; write a "%" as %25`)
	}
	if !utf8.ValidString(path) {
		return "", errors.New("is not UTF-8 once decoded")
	}
	if err := checkDecoded(path); err != nil {
		return "", err
	}
	if folded := norm.NFKC.String(path); folded != path {
		if checkDecoded(folded) != nil || separators(folded) != separators(path) {
			return "", errors.New("has a character that Unicode folding turns into path syntax")
		}
	}
	return path, nil
}

// sentPath splits a path that decodePath has accepted at its unencoded slashes.
func sentPath(raw string) preset.SentPath {
	segments := strings.Split(raw, "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // No escape spans a slash, so each is sound.
	}
	return preset.NewSentPath(segments)
}

func checkDecoded(path string) error {
	switch {
	case strings.ContainsFunc(path, unicode.IsControl):
		return errors.New("has a control character")
	case strings.Contains(path, `\`):
		return errors.New("has a backslash")
	case strings.Contains(path, "//"):
		return errors.New(`has an empty segment ("//")`)
	case strings.Contains(path, "%") && leftoverEscape().MatchString(path):
		return errors.New("is percent-encoded twice")
	}
	for segment := range strings.SplitSeq(path, "/") {
		// Some servers drop parameters and spaces before they resolve dots.
		if end := strings.IndexAny(segment, ";?#"); end >= 0 {
			segment = segment[:end]
		}
		segment = strings.Trim(segment, " ")
		if segment == "." || segment == ".." {
			return errors.New(`has a "." or ".." segment`)
		}
	}
	return nil
}

func separators(path string) int {
	return strings.Count(path, "/") + strings.Count(path, ";") + strings.Count(path, "#")
}

// forWire escapes only the bytes that cannot be sent, so the agent's own escapes stay.
func forWire(raw, allowed string) string {
	var wire strings.Builder
	wire.Grow(len(raw))
	for _, c := range []byte(raw) {
		isAlphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if isAlphanumeric || strings.IndexByte(allowed, c) >= 0 {
			wire.WriteByte(c)
		} else {
			fmt.Fprintf(&wire, "%%%02X", c)
		}
	}
	return wire.String()
}
