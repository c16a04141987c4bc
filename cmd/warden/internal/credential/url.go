package credential

import "strings"

// schemeBytes has the colon of "jdbc:postgresql://".
const schemeBytes = alphanumeric + "+-.:"

func startsURL(text string) bool {
	scheme := text[:lengthOf(text, schemeBytes)]
	return strings.HasSuffix(scheme, ":") && strings.HasPrefix(text[len(scheme):], "//")
}

// firstURL returns the URL at the start of text, which may be a list of them.
func firstURL(text string) string {
	for i := range len(text) {
		if strings.IndexByte(spaces+`"`, text[i]) >= 0 {
			return text[:i]
		}
		if strings.IndexByte(",;|", text[i]) >= 0 && startsURL(text[i+1:]) {
			return text[:i]
		}
	}
	return text
}

// inURL finds a URL's password, and the tokens that stand as its user, in its path or among its parameters.
func inURL(named meaning, url string, depth int) []Span {
	url = strings.TrimRight(url, quotes)
	at := strings.Index(url, "://") + len("://")
	var found []Span
	if user, secret, ok := cutUserinfo(url[at:]); ok {
		if named != public && isRandom(user.In(url[at:])) {
			found = append(found, user)
		}
		if written := secret.In(url[at:]); written != "" && !isReference(written) && !isExample(written) {
			found = append(found, secret)
		}
		found = Shift(found, at)
		at += secret.End + len("@")
	}

	isWebhook := strings.HasPrefix(url[at:], "hooks.") || strings.Contains(url[at:], "/api/webhooks/")
	isConda := strings.Contains(url, "conda")
	at += lengthUntil(url[at:], "/?#;")
	for at < len(url) && url[at] == '/' {
		at++
		segment := url[at : at+lengthUntil(url[at:], "/?#;")]
		// A conda channel has its token after "/t/".
		isAnnounced := isWebhook || isConda && strings.HasSuffix(url[:at], "/t/")
		if named >= neutral && (isTokenInPath(segment) || isAnnounced && len(segment) >= minTokenBody) {
			found = append(found, Span{Start: at, End: at + len(segment)})
		}
		at += len(segment)
	}

	for at < len(url) {
		at++
		parameter := url[at : at+lengthUntil(url[at:], "&;")]
		name, value, _ := strings.Cut(parameter, "=")
		at += len(parameter)
		found = append(found, Shift(find(meaningWithin(named, name), value, depth), at-len(value))...)
	}
	return found
}

// cutUserinfo finds the user and password in what follows "://". People leave "@", "/" and "#" in a password as they
// are, so it runs to the last "@" before the query. With no password, that span is empty and lies at the "@".
func cutUserinfo(rest string) (user, secret Span, ok bool) {
	first := strings.IndexByte(rest, '@')
	if first < 0 {
		return Span{}, Span{}, false
	}
	last := strings.LastIndexByte(rest[:first+lengthUntil(rest[first:], "?")], '@')
	user.End = lengthUntil(rest[:last], ":/?#;[")
	if user.End == last {
		return user, Span{Start: last, End: last}, true
	}
	if rest[user.End] != ':' {
		return Span{}, Span{}, false
	}
	secret = Span{Start: user.End + 1, End: last}
	port := lengthOf(secret.In(rest), digits)
	isPort := port > 0 && port <= 5 && lengthOf(rest[secret.Start+port:], "/?;") > 0
	return user, secret, !isPort
}

// isTokenInPath reports whether a segment is a token, as a webhook's last one is. Commits and digests are not.
func isTokenInPath(segment string) bool {
	isDigest := consistsOf(segment, hexDigits) && (len(segment) == 40 || len(segment) == 64)
	_, afterColon, _ := strings.Cut(segment, ":")
	return !isDigest && (isRandom(segment) || isRandom(afterColon))
}

// inAddress finds the password in user:password@host:port, and in the user:password@tcp of Go's MySQL driver.
func inAddress(word string) (Span, bool) {
	user := lengthOf(word, tokenBytes)
	at := strings.LastIndexByte(word, '@')
	if user == 0 || at <= user+1 || word[user] != ':' {
		return Span{}, false
	}
	host, _, _ := strings.Cut(word[at+1:], "/")
	_, port, _ := strings.Cut(host, ":")
	secret := Span{Start: user + 1, End: at}
	isAddress := host == "tcp" || host == "unix" || consistsOf(port, digits)
	return secret, isAddress && !isReference(secret.In(word))
}
