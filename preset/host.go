package preset

import (
	"errors"
	"net/netip"
	"strings"
)

// MaxPort is the highest port of a host.
const MaxPort = 65535

var hostName = LazyRegexp(`^\w([\w.-]{0,251}\w)?$`)

// CleanHost returns a name or an IP address in its normal form.
func CleanHost(host string) (string, error) {
	host = strings.ToLower(strings.TrimSpace(host))
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil && ip.Zone() == "" {
		return ip.String(), nil
	}
	host = strings.TrimSuffix(host, ".")
	if !hostName().MatchString(host) {
		return "", errors.New("must be a host's name or address, with no user and no port")
	}
	return host, nil
}
