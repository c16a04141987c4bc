package proxy

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/preset"
)

// Hosts says where a tunnel may lead.
type Hosts struct {
	// Only closes every host that is not named.
	Only bool
	// Downloads reports whether a preset's redirects lead to a host, which Only leaves open.
	Downloads func(*url.URL) bool
	named     []*url.URL
}

// Allow names a host, "host:port" or "*.suffix". An error is the user's, and says what to give.
func (h *Hosts) Allow(entry string) error {
	entry = strings.ToLower(strings.TrimSpace(entry))
	if address, err := netip.ParseAddr(entry); err == nil && address.Is6() {
		entry = "[" + entry + "]"
	}
	u, err := url.Parse("//" + entry)
	hasStrayStar := strings.Contains(strings.TrimPrefix(entry, "*."), "*")
	if err != nil || u.Host != entry || hasStrayStar || strings.Trim(u.Hostname(), "*.") == "" {
		return errors.New("give a host, host:port or *.suffix")
	}
	host := usualForm(u.Hostname())
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil || port == 0 {
			return fmt.Errorf("%s is not a port from 1 to 65535", u.Port())
		}
		host += ":" + strconv.FormatUint(port, 10)
	}
	h.named = append(h.named, &url.URL{Host: host})
	return nil
}

// usualForm writes a host as a sandbox's connections name it.
func usualForm(host string) string {
	address, err := netip.ParseAddr(host)
	switch {
	case err != nil:
		return strings.TrimSuffix(host, ".")
	case address.Unmap().Is4():
		return address.Unmap().String()
	default:
		return "[" + address.String() + "]"
	}
}

// Named returns what Allow was given.
func (h *Hosts) Named() []*url.URL { return h.named }

// decide says whether a tunnel to target is forbidden, and else how to judge the addresses behind it.
// own returns this machine's addresses.
func (h *Hosts) decide(
	target *url.URL, own func() ([]netip.Addr, error),
) (check func(netip.Addr) error, forbidden error) {
	exact, byWildcard := h.match(target)
	check = func(ip netip.Addr) error {
		// A wildcard does not count: anyone can point a name beneath it at this machine.
		if exact {
			return nil
		}
		addresses, err := own()
		if err != nil {
			return fmt.Errorf("listing this machine's addresses: %w", err)
		}
		if isLocal(ip, addresses) {
			return broker.HostNotAllowed.Refuse("%s is this machine or its link, and the user has not named it",
				preset.Loggable(target.Host))
		}
		return nil
	}
	if isUnusualAddress(target.Hostname()) {
		return check, fmt.Errorf("%s is neither a name nor an address in its usual form", target.Host)
	}
	if h.Only && !exact && !byWildcard && !h.Downloads(&url.URL{Scheme: "https", Host: target.Host}) {
		return check, fmt.Errorf("this run reaches only its presets and the hosts that the user named, and not %s",
			target.Host)
	}
	return check, nil
}

// match reports how the user has named target, if at all. An entry with no port covers every port.
func (h *Hosts) match(target *url.URL) (exact, byWildcard bool) {
	host := usualForm(target.Hostname())
	for _, entry := range h.named {
		if entry.Port() != "" && entry.Port() != target.Port() {
			continue
		}
		if usualForm(entry.Hostname()) == host {
			exact = true
		}
		if strings.HasPrefix(entry.Host, "*.") && strings.HasSuffix(host, entry.Hostname()[1:]) {
			byWildcard = true
		}
	}
	return exact, byWildcard
}

var endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)\.?$`)

// isUnusualAddress finds "127.1" and "0x7f000001", which a further proxy would read as unchecked addresses.
func isUnusualAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err != nil && endsInNumber.MatchString(host)
}

// metadataServices are the clouds' metadata services that are not link-local.
var metadataServices = []netip.Addr{
	netip.MustParseAddr("fd00:ec2::254"),
	netip.MustParseAddr("fd20:ce::254"),
	netip.MustParseAddr("100.100.100.200"),
}

// isLocal reports whether ip is this machine or its link, whose services often trust whoever can reach them.
func isLocal(ip netip.Addr, own []netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	isThisNetwork := ip.Is4() && ip.As4()[0] == 0
	return !ip.IsGlobalUnicast() || isThisNetwork || slices.Contains(metadataServices, ip) || slices.Contains(own, ip)
}

func ownAddresses() ([]netip.Addr, error) {
	var own []netip.Addr
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own, err
}

// isWorthNaming reports whether the user should be advised to allow host. Many SDKs try a cloud's metadata service,
// which would give the command the machine's credentials.
func isWorthNaming(host string) bool {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return !isUnusualAddress(host) && !strings.HasPrefix(host, "metadata.")
	}
	return ip.IsLoopback() || !isLocal(ip, nil)
}
