package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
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

// Allow names a host, "host:port" or "*.suffix".
func (h *Hosts) Allow(entry string) error {
	entry = strings.ToLower(strings.TrimSpace(entry))
	u, err := url.Parse("//" + entry)
	if err != nil || u.Hostname() == "" || u.Host != entry || strings.Contains(strings.TrimPrefix(entry, "*."), "*") {
		return errors.New("give a host, host:port or *.suffix")
	}
	h.named = append(h.named, u)
	return nil
}

// Named returns what Allow was given.
func (h *Hosts) Named() []*url.URL { return h.named }

// decide says whether a tunnel to target is forbidden, and else how to judge the addresses behind it.
func (h *Hosts) decide(target *url.URL, own func() []netip.Addr) (check func(netip.Addr) error, forbidden error) {
	on := func(u *url.URL) bool { return cmp.Or(u.Port(), target.Port()) == target.Port() }
	exact := slices.ContainsFunc(h.named, func(u *url.URL) bool { return on(u) && u.Hostname() == target.Hostname() })
	wild := slices.ContainsFunc(h.named, func(u *url.URL) bool {
		return on(u) && strings.HasPrefix(u.Host, "*.") && strings.HasSuffix(target.Hostname(), u.Hostname()[1:])
	})
	check = func(ip netip.Addr) error {
		// A wildcard does not count: anyone can point a name beneath it at this machine.
		if !exact && isLocal(ip, own()) {
			return broker.HostNotAllowed.Refuse("%s is this machine or its link, and the user has not named it",
				preset.Loggable(target.Host))
		}
		return nil
	}
	if _, err := netip.ParseAddr(target.Hostname()); err != nil && numeric.MatchString(target.Hostname()) {
		return check, fmt.Errorf("%s is neither a name nor an address in its usual form", target.Host)
	}
	if h.Only && !exact && !wild && !h.Downloads(&url.URL{Scheme: "https", Host: target.Host}) {
		return check, fmt.Errorf("this run reaches only its presets and the hosts that the user named, and not %s", target.Host)
	}
	return check, nil
}

// numeric finds "127.1" and "0x7f000001", which a further proxy would read as addresses that check has not seen.
var numeric = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)\.?$`)

// Cloud metadata services that are not link-local.
var metadata = []netip.Addr{netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"), netip.MustParseAddr("100.100.100.200")}

func isLocal(ip netip.Addr, own []netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	return !ip.IsGlobalUnicast() || ip.Is4() && ip.As4()[0] == 0 || slices.Contains(metadata, ip) || slices.Contains(own, ip)
}

func ownAddresses() (own []netip.Addr) {
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			own = append(own, prefix.Addr().Unmap())
		}
	}
	return own
}
