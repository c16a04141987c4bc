package credential

import (
	"slices"
	"strings"
	"unicode"
)

// A meaning is what a name says of its value.
type meaning int

const (
	// public values are meant for a browser. Only what is certainly a secret counts.
	public meaning = iota
	// label values identify something, so they may look random.
	label
	// neutral names say nothing.
	neutral
	// key values are secrets, unless they are a count or a path.
	key
	// password values are secrets, whatever they look like.
	password
)

const (
	// These count at the end of a word too, as in PGPASSWORD.
	passwordEndings = "password passwords passwd passphrase secret secrets"
	keyEndings      = "token tokens apikey apikeys accesskey secretkey privatekey authkey masterkey licensekey " +
		"credential credentials"

	// These count only as a whole word. A password's does not count as the first of several, as in PASS_RATE.
	keyWords      = "key keys creds"
	passwordWords = "pass pwd pw pin passcode sshpass mnemonic" //nolint:gosec // These are names.
	lastKeyWords  = "auth authorization bearer cookie jwt pat salt pepper sig signature otp totp"

	// plainKeys stand before a "key" that opens nothing.
	plainKeys = "sort partition cache config foreign idempotency hot prefix routing object row site host gpg pub"
	// settingWords, after a credential's word, make the name that of a setting for it, as in TOKEN_URL.
	settingWords = "file files path dir directory folder url uri endpoint host port sock socket name names user " +
		"username email type kind method mode format header prefix field var env provider backend store helper " +
		"command cmd process source ttl timeout expiry expires expiration lifetime age length size limit count " +
		"min max budget enabled disabled required algorithm alg issuer audience scope scopes region arn alias"
	// labelWords end the name of a value that identifies something.
	labelWords = "id ids uuid guid sha sha1 sha256 sha512 md5 hash digest checksum integrity commit rev revision " +
		"ref branch tag version fingerprint thumbprint etag traceparent hostname address signingkey sid"
	// publicPrefixes are those of the variables that web frameworks put into a page.
	publicPrefixes = "public_ next_public_ nuxt_public_ expo_public_ vite_ react_app_ vue_app_ gatsby_ storybook_"
	// publicWords count among the last two, so PUBLIC_KEY is public, and GITHUB_PUBLIC_REPO_TOKEN is not.
	publicWords = "public publishable pubkey publickey anon"
)

func meaningOf(name string) meaning {
	// Its end says most about a name. One long name may come with many values, as a list's does.
	const longest = 256
	name = name[max(len(name)-longest, 0):]
	words := splitName(name)
	if len(words) == 0 || name == "PWD" {
		return neutral
	}
	named := credentialIn(words)
	switch {
	case named == password:
		return password
	case isPublic(name, words):
		return public
	case named == neutral && isAmong(words[len(words)-1], labelWords):
		return label
	default:
		return named
	}
}

// credentialIn returns the strongest meaning among the words after the last one that names a setting.
func credentialIn(words []string) meaning {
	named := neutral
	for i, word := range slices.Backward(words) {
		before := ""
		if i > 0 {
			before = words[i-1]
		}
		isLast := i == len(words)-1
		switch {
		case endsInAny(word, passwordEndings), (isLast || i > 0) && isAmong(word, passwordWords):
			return password
		case endsInAny(word, keyEndings), isLast && isAmong(word, lastKeyWords):
			named = key
		case isAmong(word, keyWords) && !isAmong(before, plainKeys):
			named = key
		case word == "ident" && before == "auth":
			return password // Yarn keeps a user and password there.
		case word == "id" && before == "secret":
			// A Vault role logs in with its secret ID.
		case isAmong(word, settingWords), isAmong(word, labelWords):
			return named
		}
	}
	return named
}

func isPublic(name string, words []string) bool {
	if slices.Contains(words, "private") {
		return false
	}
	for prefix := range strings.SplitSeq(publicPrefixes, " ") {
		if strings.HasPrefix(strings.ToLower(name), prefix) {
			return true
		}
	}
	lastTwo := words[max(len(words)-2, 0):]
	return slices.ContainsFunc(lastTwo, func(word string) bool { return isAmong(word, publicWords) })
}

func endsInAny(word, endings string) bool {
	for ending := range strings.SplitSeq(endings, " ") {
		if strings.HasSuffix(word, ending) {
			return true
		}
	}
	return false
}

// splitName returns the words of a name in lower case. Numbers, as in API_KEY_2 and TOKEN2, are left out.
func splitName(name string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		previous = r
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			r = ' '
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	var words []string
	for word := range strings.FieldsSeq(spaced.String()) {
		if !isAmong(word, labelWords) {
			word = strings.TrimRight(word, digits)
		}
		if word != "" {
			words = append(words, word)
		}
	}
	return words
}
