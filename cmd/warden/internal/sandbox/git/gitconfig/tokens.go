package gitconfig

import (
	"regexp"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/credential"
)

// hostOnlyNames are the last parts of the keys, in whichever section, that hold a credential or lead to one, or that
// would take git past Warden: to the host's proxy, or to trust in other authorities than the run's.
var hostOnlyNames = []string{
	"extraheader", "cookiefile", "savecookies", "askpass", "smtppass",
	"sslcert", "sslkey", "sslcainfo", "sslcapath", "pinnedpubkey", "proxy",
}

// plainNames are the last parts of keys whose values may look random, and are no secrets.
var plainNames = []string{"signingkey", "merge", "fetch", "push", "branch", "path", "worktree"}

// userInfo finds what stands before the host in a URL. Git takes an @ in a password as it comes.
var userInfo = regexp.MustCompile(`(?i)([a-z][a-z0-9+.-]*)://([^/\s]*)@`)

// HasTokens reports whether the file may not be shown as it is.
func (f *File) HasTokens() bool {
	return slices.ContainsFunc(f.pieces, func(p piece) bool {
		if plain, _ := p.entry.WithoutTokens(); plain != p.entry {
			return true
		}
		start := strings.IndexAny(p.text, "#;")
		if start < 0 {
			return false
		}
		comment := p.text[start+1:]
		return withoutUserInfo(comment) != comment || strings.Contains(comment, "=") || credential.Holds("", comment)
	})
}

// WithoutTokens returns the file without its credentials, and without what leads git to them. Comments go too, since
// people keep old tokens in them.
func (f *File) WithoutTokens() []byte { return Format(f.ShownEntries()) }

// ShownEntries returns the entries of WithoutTokens.
func (f *File) ShownEntries() []Entry {
	var shown []Entry
	for _, entry := range f.Entries() {
		if plain, ok := entry.WithoutTokens(); ok {
			shown = append(shown, plain)
		}
	}
	return shown
}

// WithoutTokens returns the entry with no credential in its URLs. It returns false if none of it may be shown.
func (e Entry) WithoutTokens() (Entry, bool) {
	e.Key = e.Key.WithoutTokens()
	e.Value = withoutUserInfo(e.Value)
	name := e.Key.Name()
	if e.Key.Section() == "credential" || slices.Contains(hostOnlyNames, name) || e.turnsSigningOn() {
		return Entry{}, false
	}
	if credential.IsCertain(string(e.Key)) || !slices.Contains(plainNames, name) && credential.Holds(name, e.Value) {
		return Entry{}, false
	}
	return e, true
}

// WithoutTokens returns the key with no credential in the URL that its subsection may be.
func (k Key) WithoutTokens() Key {
	subsection, ok := k.Subsection()
	if !ok {
		return k
	}
	return Key(k.Section() + "." + withoutUserInfo(subsection) + "." + k.Name())
}

// withoutUserInfo keeps only the user of an ssh URL. Over HTTP the user's name is often the token.
func withoutUserInfo(text string) string {
	return userInfo.ReplaceAllStringFunc(text, func(start string) string {
		scheme, info, _ := strings.Cut(strings.TrimSuffix(start, "@"), "://")
		if !strings.Contains(scheme, "ssh") {
			return scheme + "://"
		}
		user, _, _ := strings.Cut(info, ":")
		return scheme + "://" + user + "@"
	})
}
