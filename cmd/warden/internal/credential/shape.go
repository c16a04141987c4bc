package credential

import (
	"slices"
	"strings"
)

const (
	spaces       = " \t\r\n"
	digits       = "0123456789"
	lowerLetters = "abcdefghijklmnopqrstuvwxyz"
	upperLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	alphanumeric = digits + lowerLetters + upperLetters
	hexDigits    = digits + "abcdefABCDEF"
	tokenBytes   = alphanumeric + "_-."
)

// secretPrefixes start tokens that are never meant to be seen.
var secretPrefixes = []string{
	"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "glrt-", "gldt-", "glptt-",
	"sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "gsk_", "xai-", "pplx-", "hf_", "r8_",
	"xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xapp-", "AKIA", "ASIA", "ya29.", "GOCSPX-",
	"npm_", "pypi-", "rubygems_", "dckr_pat_", "dop_v1_", "doo_v1_", "shpat_", "shpss_", "sq0atp-", "sq0csp-",
	"SG.", "xkeysib-", "lin_api_", "ntn_", "figd_", "sbp_", "sb_secret_", "sntrys_", "sntryu_", "glsa_", "nfp_",
	"hvs.", "hvb.", "dp.st.", "dp.pt.", "tskey-", "pscale_tkn_", "pscale_pw_", "PMAK-", "ATATT", "AGE-SECRET-KEY-",
}

// sharedPrefixes start a JSON web token and a Google key. Some of those are made to be put into a page.
var sharedPrefixes = []string{"eyJ", "AIza"}

// minTokenBody is the least that follows an issuer's prefix.
const minTokenBody = 16

// tokens finds the tokens that start with an issuer's prefix.
func tokens(named meaning, text string) []Span {
	var found []Span
	for at := 0; at < len(text); at++ {
		end := at + lengthOf(text[at:], tokenBytes)
		word := strings.TrimRight(text[at:end], ".")
		if hasTokenPrefix(word, secretPrefixes) || named != public && hasTokenPrefix(word, sharedPrefixes) {
			found = append(found, Span{Start: at, End: at + len(word)})
		}
		at = end
	}
	return found
}

func hasTokenPrefix(word string, prefixes []string) bool {
	return len(word) > minTokenBody && slices.ContainsFunc(prefixes, func(prefix string) bool {
		body, ok := strings.CutPrefix(word, prefix)
		return ok && len(body) >= minTokenBody && !isPhrase(body) && !isExample(body)
	})
}

// isPhrase reports whether text is short words of one case, as the rest of npm_config_user_agent is.
func isPhrase(text string) bool {
	const longestWord = 15
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune("_-.", r) }) {
		isWord := consistsOf(word, lowerLetters) || consistsOf(word, upperLetters)
		if !isWord || len(word) > longestWord {
			return false
		}
	}
	return true
}

// privateKeys finds the blocks that hold a private key. One that does not end takes in the rest of the text.
func privateKeys(text string) []Span {
	const begin, end, dashes = "-----BEGIN ", "-----END ", "-----"
	var found []Span
	for rest := text; ; {
		_, block, ok := strings.Cut(rest, begin)
		if !ok {
			return found
		}
		var title string
		title, rest, _ = strings.Cut(block, dashes)
		if !strings.Contains(title, "PRIVATE KEY") {
			continue
		}
		_, rest, _ = strings.Cut(rest, end)
		_, rest, _ = strings.Cut(rest, dashes)
		found = append(found, Span{Start: len(text) - len(block) - len(begin), End: len(text) - len(rest)})
	}
}

// isRandom reports whether word is long, and looks drawn by lot. A UUID does not count, since it names something.
func isRandom(word string) bool {
	const minLength, minHexLength, minRun = 20, 32, 8
	if len(word) < minLength || !consistsOf(word, tokenBytes+"+/=~") || isPath(word) || isExample(word) {
		return false
	}
	if len(word) >= minHexLength && consistsOf(word, hexDigits) {
		return true
	}
	runs := 1
	changes := 0
	for i := 1; i < len(word); i++ {
		before := classOf(word[i-1])
		class := classOf(word[i])
		switch {
		case class == "" && word[i] != '=':
			runs++
		case class != before && class != "" && before != "" && (before != upperLetters || class != lowerLetters):
			changes++
		}
	}
	// Base62 changes its class at about 45 bytes in 100, and names in camel case at fewer than 20.
	return len(word) >= minRun*runs && changes*100 >= len(word)*22
}

func classOf(b byte) string {
	for _, class := range []string{digits, lowerLetters, upperLetters} {
		if class[0] <= b && b <= class[len(class)-1] {
			return class
		}
	}
	return ""
}

// isPath reports whether value starts like a file's path. Base64 can start with a slash too, but hardly with a word.
func isPath(value string) bool {
	for _, start := range []string{"./", "../", "~/", "$HOME/", "${HOME}/", "$PWD/", "${PWD}/", `C:\`} {
		if strings.HasPrefix(value, start) {
			return true
		}
	}
	rest, isAbsolute := strings.CutPrefix(value, "/")
	top, _, hasMore := strings.Cut(rest, "/")
	if isAbsolute && hasMore && len(top) >= 3 && consistsOf(top[1:], lowerLetters) {
		return true
	}
	return consistsOf(value, tokenBytes+"/") && endsInAny(value, ".json .pem .key .p8 .p12 .pub")
}

func isSwitch(value string) bool {
	return isAmong(strings.ToLower(value), "true false yes no on off none null nil undefined auto 0 1")
}

// isReference reports whether value only says where the secret is, as ${NAME} and $(command) do.
func isReference(value string) bool {
	for _, marks := range [][2]string{{"${", "}"}, {"$(", ")"}, {"{{", "}}"}, {"{env:", "}"}, {"op://", ""}} {
		inner, opens := strings.CutPrefix(value, marks[0])
		inner, closes := strings.CutSuffix(inner, marks[1])
		if opens && closes {
			// What follows ":-" is a default, which may be the secret itself.
			_, fallback, _ := strings.Cut(inner, ":-")
			return fallback == ""
		}
	}
	name, isVariable := strings.CutPrefix(value, "$")
	return isVariable && consistsOf(name, upperLetters+digits+"_") && classOf(name[0]) == upperLetters
}

// isExample reports whether value asks to be filled in.
func isExample(value string) bool {
	if number, ok := strings.CutPrefix(value, Placeholder); ok {
		return lengthOf(number, digits+"-") == len(number)
	}
	value = strings.ToLower(value)
	if !consistsOf(value, lowerLetters+"_-.*<> ") {
		return false
	}
	firstWord := value[:lengthOf(value, lowerLetters)]
	isBracketed := value[0] == '<' && value[len(value)-1] == '>'
	return isBracketed || len(value) >= 3 && consistsOf(value, "x*._-") || strings.HasSuffix(value, "...") ||
		isAmong(firstWord, "your changeme replaceme todo placeholder")
}

// lengthOf returns how many bytes at the start of text are in set.
func lengthOf(text, set string) int {
	for i := range len(text) {
		if strings.IndexByte(set, text[i]) < 0 {
			return i
		}
	}
	return len(text)
}

// consistsOf reports whether text has bytes, and all of them are in set.
func consistsOf(text, set string) bool { return text != "" && lengthOf(text, set) == len(text) }
