package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/warden/warden/preset"
)

const (
	defaultPort = 22
	maxPort     = 65535
	maxJumps    = 4
)

var (
	hostName = preset.LazyRegexp(`^\w([\w.-]{0,251}\w)?$`)
	userName = preset.LazyRegexp(`^\w[\w.@+$\\-]{0,99}$`)
)

// A hop is one server on the way: a jump host, or the preset's own.
type hop struct {
	user, host string
	port       int
	keys       hostKeys
}

func (h *hop) address() string { return net.JoinHostPort(h.host, strconv.Itoa(h.port)) }

// String names the hop for a person and the log.
func (h *hop) String() string {
	return "ssh://" + h.user + "@" + strings.TrimSuffix(h.address(), ":"+strconv.Itoa(defaultPort))
}

func (p *Rules) loadRoute() (err error) {
	if p.Host, err = cleanHost(p.Host); err != nil {
		return preset.AtKey("host", err)
	}
	if err := preset.CheckRange("port", p.Port, maxPort); err != nil {
		return err
	}
	p.Port = cmp.Or(p.Port, defaultPort)
	p.User = strings.TrimSpace(p.User)
	if !userName().MatchString(p.User) {
		return preset.AtKey("user", errors.New("must be the name of an account on the server"))
	}
	if p.Alias != "" {
		if p.Alias, err = cleanHost(p.Alias); err != nil {
			return preset.AtKey("alias", err)
		}
	}
	if len(p.Jump) > maxJumps {
		return preset.AtKey("jump", fmt.Errorf("there can be at most %d jump hosts", maxJumps))
	}
	for _, text := range preset.TrimAll(p.Jump) {
		jump, err := parseHop(text, p.User)
		if err != nil {
			return preset.AtKey("jump", err)
		}
		p.route = append(p.route, jump)
	}
	p.route = append(p.route, &hop{user: p.User, host: p.Host, port: p.Port})
	return nil
}

// cleanHost returns a name or an IP address in its normal form.
func cleanHost(host string) (string, error) {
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

// parseHop reads [user@]host[:port]. Its error does not repeat text, which may hold a password.
func parseHop(text, defaultUser string) (*hop, error) {
	errNotHop := errors.New("each entry must be [user@]host[:port]")
	u, err := url.Parse("ssh://" + strings.TrimPrefix(text, "ssh://"))
	if err != nil || u.Path != "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errNotHop
	}
	h := &hop{user: cmp.Or(u.User.Username(), defaultUser)}
	_, hasPassword := u.User.Password()
	var badHost, badPort error
	h.host, badHost = cleanHost(u.Hostname())
	h.port, badPort = strconv.Atoi(cmp.Or(u.Port(), strconv.Itoa(defaultPort)))
	isPort := badPort == nil && h.port > 0 && h.port <= maxPort
	if hasPassword || badHost != nil || !isPort || !userName().MatchString(h.user) {
		return nil, errNotHop
	}
	return h, nil
}
