package httpapi

import (
	"strings"
	"unicode"

	"github.com/warden/warden/preset"
)

var (
	// patternToken finds an escape, a class, the start of a group with its name if it has one, or the end of a group.
	patternToken = preset.LazyRegexp(`\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\((?:\?P?<(\w+)>)?|\)`)
	// wildcardPart finds the parts of a pattern whose letters are not the path's own.
	wildcardPart = preset.LazyRegexp(`\\.|\[[^\]]*\]|\{[^}]*\}`)
)

func (r *rule) readablePath() string {
	if r.path.IsExact() {
		return r.path.String()
	}
	return readable(r.path.String())
}

// readable shortens a pattern for a refusal or a note. A named group of wildcards becomes "{name}", and any other
// loses its name. The result is only ever shown.
func readable(source string) string {
	for _, token := range patternToken().FindAllStringSubmatchIndex(source, -1) {
		if token[2] < 0 {
			continue
		}
		name := source[token[2]:token[3]]
		inside, rest := cutGroup(source[token[1]:])
		return source[:token[0]] + readableGroup(name, readable(inside)) + readable(rest)
	}
	return source
}

// groupPatterns returns, for each group of pattern called name, the pattern of what it can hold. It works on the text,
// since printing a parsed class such as [^/] takes milliseconds.
func groupPatterns(pattern preset.Pattern, name string) []preset.Pattern {
	source := pattern.String()
	var patterns []preset.Pattern
	for _, token := range patternToken().FindAllStringSubmatchIndex(source, -1) {
		if token[2] < 0 || source[token[2]:token[3]] != name {
			continue
		}
		inside, _ := cutGroup(source[token[1]:])
		if compiled, err := preset.Compile("(?:" + inside + ")"); err == nil {
			patterns = append(patterns, compiled)
		}
	}
	return patterns
}

// cutGroup splits text, which starts within a group, at that group's end.
func cutGroup(text string) (inside, rest string) {
	depth := 0
	for _, token := range patternToken().FindAllStringIndex(text, -1) {
		switch text[token[0]] {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth < 0 {
			return text[:token[0]], text[token[1]:]
		}
	}
	return text, ""
}

func readableGroup(name, inside string) string {
	hasLetters := strings.ContainsFunc(wildcardPart().ReplaceAllString(inside, ""), unicode.IsLetter)
	switch {
	case hasLetters:
		return "(" + inside + ")"
	case name == "segment":
		return "{id or url-encoded path}"
	case name == "repo" && inside == "[^/]+/[^/]+":
		return "{owner}/{repo}"
	default:
		return "{" + name + "}"
	}
}

func readableAll(sources []string) []string {
	var all []string
	for _, source := range sources {
		all = append(all, readable(source))
	}
	return all
}
