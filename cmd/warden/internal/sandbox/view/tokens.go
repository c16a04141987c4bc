package view

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/warden/warden/cmd/warden/internal/credential"
)

var errTokenSpansLines = errors.New("a credential in it runs over several lines, so it cannot be left out")

var (
	// assignment is a line such as `key = value`, `key: value` or `key value`. The key may hold a URL, as npm's do.
	assignment = lazily(`^\s*("[^"]*"|[^\s=]+?)\s*(?:=|:\s|:$|\s)\s*(.*?)\s*$`)
	// element is an XML element that holds only text.
	element = lazily(`<([\w.-]+)>([^<]*)<`)
	// userInfo is the name and password in a URL.
	userInfo = lazily(`(?i)(https?://)[^/\s"'<]*@`)
)

// routeKeys name a proxy or a file of roots. Either would take a tool past the presets that Warden serves.
var routeKeys = []string{
	"proxy", "http-proxy", "https-proxy", "httpproxy", "httpsproxy", "cafile", "cafilepath", "httpscafilepath",
	"cainfo", "cert",
}

// lazily keeps a pattern from slowing the start of Warden's other commands.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// withoutTokens returns a file of settings without its credentials. It works on the formats that package managers use:
// INI, properties, TOML, YAML and XML. A line that is only a credential goes, and any other keeps all but the secret,
// so that a registry's address is never lost.
func withoutTokens(data []byte) ([]byte, error) {
	text, _, err := transform.String(unicode.BOMOverride(encoding.Nop.NewDecoder()), string(data))
	if err != nil {
		return nil, err
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var kept strings.Builder
	for line := range strings.Lines(withoutElementTokens(text)) {
		line, err := lineWithoutTokens(line)
		if err != nil {
			return nil, err
		}
		kept.WriteString(line)
	}
	return []byte(kept.String()), nil
}

func withoutElementTokens(text string) string {
	if !strings.Contains(text, "</") {
		return text
	}
	var secrets []credential.Span
	for _, match := range element().FindAllStringSubmatchIndex(text, -1) {
		name := credential.Span{Start: match[2], End: match[3]}
		value := credential.Span{Start: match[4], End: match[5]}
		secrets = append(secrets, credential.Shift(credential.Find(name.In(text), value.In(text)), value.Start)...)
	}
	return cut(text, secrets)
}

func lineWithoutTokens(line string) (string, error) {
	trimmed := strings.TrimSpace(line)
	if strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, ";") {
		return "", nil // People keep old tokens in comments.
	}
	if strings.Contains(line, "PRIVATE KEY-----") && !strings.Contains(line, "-----END") {
		return "", errTokenSpansLines
	}
	line = userInfo().ReplaceAllStringFunc(line, withoutLiteralUserInfo)
	parts := assignment().FindStringSubmatch(line)
	if parts != nil && slices.Contains(routeKeys, strings.ToLower(strings.Trim(parts[1], `"`))) && !goesOn(parts[2]) {
		return "", nil
	}
	if parts != nil && credential.IsName(parts[1]) {
		value := parts[2]
		if goesOn(value) {
			return "", errTokenSpansLines
		}
		isTable := strings.HasPrefix(value, "{")
		if !isTable && credential.Holds(parts[1], strings.Trim(value, `"'`)) {
			return "", nil
		}
	}
	return cut(line, credential.Find("", line)), nil
}

// withoutLiteralUserInfo keeps a password that is a variable's, which --pass or a preset can supply.
func withoutLiteralUserInfo(start string) string {
	if strings.HasSuffix(start, "}@") && !credential.Holds("", start+"host") {
		return start
	}
	scheme, _, _ := strings.Cut(start, "://")
	return scheme + "://"
}

// goesOn reports whether a value is continued on the next line.
func goesOn(value string) bool {
	opensBlock := slices.Contains([]string{"|", "|-", "|+", ">", ">-", ">+", "["}, value)
	opensString := strings.Count(value, `"""`) == 1 || strings.Count(value, "'''") == 1
	return opensBlock || opensString || strings.HasSuffix(value, `\`)
}

// cut returns text without spans, which are in order.
func cut(text string, spans []credential.Span) string {
	for _, span := range slices.Backward(spans) {
		text = text[:span.Start] + text[span.End:]
	}
	return text
}
