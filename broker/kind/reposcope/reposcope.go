// Package reposcope is a preset's key scope: the owner or the repository that it is narrowed to, in any kind.
package reposcope

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/warden/warden/preset"
)

// Key is the key scope, for a kind's list of keys.
var Key = preset.Key{Name: "scope", Help: "narrow a forge's template to an owner or a repository, as `acme/shop`"}

var (
	syntax = preset.LazyRegexp(`^\.*[a-z0-9_-][a-z0-9_.-]*(/\.*[a-z0-9_-][a-z0-9_.-]*)*$`)
	// scpRemote matches the start of a remote such as git@github.com:acme/shop.
	scpRemote = preset.LazyRegexp(`^[\w.-]+@([\w.-]+):`)
)

// Clean brings scope to the form acme/shop, in lower case. base is the forge's address, which the key addressKey sets.
// Its errors name the key scope. They do not quote it, since a pasted URL may hold a token.
func Clean(scope string, base *url.URL, addressKey string) (string, error) {
	path, err := pathOf(lowerASCII(strings.TrimSpace(scope)), base, addressKey)
	if err != nil {
		return "", preset.AtKey(Key.Name, err)
	}
	path, _, _ = strings.Cut(path, "/-/") // On GitLab, a page of the project follows.
	path = strings.TrimSuffix(strings.Trim(path, "/"), ".git")
	if !syntax().MatchString(path) {
		return "", preset.AtKey(Key.Name, errors.New("name one owner or one repository, as in acme or acme/shop"))
	}
	return path, nil
}

// pathOf returns what follows the forge's address, if scope is a URL or a git remote.
func pathOf(scope string, base *url.URL, addressKey string) (string, error) {
	isForge := func(host string) bool {
		site := strings.TrimPrefix(base.Hostname(), "api.")
		return host == base.Hostname() || strings.TrimPrefix(host, "www.") == site
	}
	scope = scpRemote().ReplaceAllString(scope, "ssh://$1/")
	if first, _, hasPath := strings.Cut(scope, "/"); hasPath && (isForge(first) || first == base.Host) {
		scope = "https://" + scope
	}
	if !strings.Contains(scope, "://") {
		return scope, nil
	}
	address, err := url.Parse(scope)
	switch {
	case err != nil:
		return "", errors.New("the URL cannot be read; name the repository alone, as in acme/shop")
	case address.User != nil && address.Scheme != "ssh":
		return "", errors.New("the URL has a login in it; name the repository alone, as in acme/shop")
	case !isForge(address.Hostname()):
		return "", fmt.Errorf("the URL is not on %s; set %s to that server, or name the repository alone",
			base.Hostname(), addressKey)
	}
	// A forge may be served from a folder, which the base URL has too.
	folder, _, _ := strings.Cut(lowerASCII(base.Path), "/api/")
	return strings.TrimPrefix(address.Path, folder+"/"), nil
}

// Holds reports whether the repository or owner called name lies within scope, which Clean has returned. The caller
// must have refused a name with ".." in its path.
func Holds(scope, name string) bool {
	return strings.HasPrefix(strings.TrimSuffix(lowerASCII(name), ".git")+"/", scope+"/")
}

// lowerASCII leaves other letters alone, so that a look-alike such as the Kelvin sign stays another name.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}
