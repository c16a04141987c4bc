package httpserver

import (
	"net/url"
	"strings"
)

var usualPorts = map[string]string{"http": ":80", "https": ":443"}

// ParsePublicURL reads a URL by which the daemon is reached. It must be a scheme and a host, with no path. The result
// is spelled as a browser spells an Origin: in lower case, and without the scheme's usual port.
func ParsePublicURL(text string) (u *url.URL, ok bool) {
	u, err := url.Parse(strings.TrimRight(strings.ToLower(text), "/"))
	if err != nil {
		return nil, false
	}
	usualPort, isHTTP := usualPorts[u.Scheme]
	if !isHTTP || u.Hostname() == "" || u.Path != "" {
		return nil, false
	}
	u.Host = strings.TrimSuffix(u.Host, usualPort)
	return u, true
}
