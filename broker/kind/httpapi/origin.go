package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/warden/warden/preset"
)

var hostName = preset.LazyRegexp(`^[a-z0-9_]([a-z0-9_.-]*[a-z0-9])?$`)

// parseBase reads a URL that a credential may be sent to, in one canonical spelling.
// Its errors never quote the URL, which might hold a password.
func parseBase(raw string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	switch {
	case err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("must be a URL such as https://api.example.com")
	case u.User != nil:
		return nil, errors.New("must not hold a user or password; keep those in a secret")
	case strings.ContainsAny(raw, "?#"):
		return nil, errors.New("must not have a query or fragment")
	}
	host, err := canonicalHost(u.Hostname())
	if err != nil {
		return nil, err
	}
	if u.Scheme == "http" && !IsLoopback(u.Hostname()) {
		return nil, errors.New("must be https; plain http is allowed on loopback only")
	}
	port, err := canonicalPort(u)
	if err != nil {
		return nil, err
	}
	if port != defaultPorts[u.Scheme] {
		host += ":" + port
	}
	base := &url.URL{Scheme: u.Scheme, Host: host, RawPath: strings.TrimRight(u.EscapedPath(), "/")}
	if base.RawPath != "" {
		if base.Path, err = decodePath(base.RawPath); err != nil {
			return nil, fmt.Errorf("has a path that %w", err)
		}
	}
	return base, nil
}

func canonicalHost(name string) (string, error) {
	name = strings.ToLower(name)
	if ip, err := netip.ParseAddr(name); err == nil && ip.Is6() {
		return "[" + ip.String() + "]", nil
	}
	if !hostName().MatchString(name) {
		return "", errors.New("must name one host, in ASCII (punycode for an international name)")
	}
	return name, nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func portOf(u *url.URL) string { return cmp.Or(u.Port(), defaultPorts[u.Scheme]) }

func canonicalPort(u *url.URL) (string, error) {
	number, err := strconv.ParseUint(portOf(u), 10, 16)
	if err != nil || number == 0 {
		return "", errors.New("has a port outside 1 to 65535")
	}
	return strconv.FormatUint(number, 10), nil
}

// IsLoopback reports whether host is this machine by its very name.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// ParseOrigins returns the origins that a host or URL stands for. A bare host means https, and on loopback http too.
func ParseOrigins(host string) ([]string, error) {
	host = strings.TrimSpace(host)
	bare := !strings.Contains(host, "://")
	if bare {
		host = "https://" + host
	}
	u, err := parseBase(host)
	if err != nil {
		return nil, err
	}
	if bare && IsLoopback(u.Hostname()) {
		plain, err := ParseOrigins("http" + strings.TrimPrefix(host, "https"))
		return append([]string{origin(u)}, plain...), err
	}
	return []string{origin(u)}, nil
}
