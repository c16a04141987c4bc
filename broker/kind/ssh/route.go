package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/warden/warden/preset"
)

const (
	defaultPort = 22
	maxJumps    = 4
)

var (
	errNotUser = errors.New("must be the name of an account on the server")
	errNotHop  = errors.New("must be [user@]host[:port]")

	userName = preset.LazyRegexp(`^\w[\w.@+$\\-]{0,99}$`)
)

// A hop is one server on the way: a jump host, or the preset's own.
type hop struct {
	user, host string
	port       int
	keys       hostKeys
}

func (h *hop) address() string { return net.JoinHostPort(h.host, strconv.Itoa(h.port)) }

func (h *hop) target() preset.Target {
	return preset.Target{Name: "ssh://" + h.address(), Address: h.address()}
}

// String names the hop for a person and the log.
func (h *hop) String() string {
	return "ssh://" + h.user + "@" + strings.TrimSuffix(h.address(), ":"+strconv.Itoa(defaultPort))
}

func (p *Rules) loadRoute() (err error) {
	if p.Host, err = preset.CleanHost(p.Host); err != nil {
		return preset.AtKey("host", err)
	}
	if err := preset.CheckRange("port", p.Port, preset.MaxPort); err != nil {
		return err
	}
	p.Port = cmp.Or(p.Port, defaultPort)
	p.User = strings.TrimSpace(p.User)
	if !userName().MatchString(p.User) {
		return preset.AtKey("user", errNotUser)
	}
	if p.Alias != "" {
		if p.Alias, err = preset.CleanHost(p.Alias); err != nil {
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

// parseHop reads [user@]host[:port], and fills in what that leaves out.
func parseHop(text, defaultUser string) (*hop, error) {
	parts, err := splitHop(text)
	if err != nil {
		return nil, err
	}
	return &hop{user: cmp.Or(parts.user, defaultUser), host: parts.host, port: cmp.Or(parts.port, defaultPort)}, nil
}

// hopParts are those of [user@]host[:port]. One that is left out is empty.
type hopParts struct {
	user, host string
	port       int
	// typedHost keeps its letter case, which an alias in an SSH config depends on.
	typedHost string
}

// splitHop's error does not repeat text, which may hold a password.
func splitHop(text string) (hopParts, error) {
	text = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "ssh://"), "/")
	var parts hopParts
	if at := strings.LastIndex(text, "@"); at >= 0 {
		parts.user = text[:at]
		text = text[at+1:]
		if !userName().MatchString(parts.user) {
			return hopParts{}, errNotHop
		}
	}
	if host, port, err := net.SplitHostPort(text); err == nil {
		text = host
		if parts.port, err = strconv.Atoi(port); err != nil || parts.port < 1 || parts.port > preset.MaxPort {
			return hopParts{}, errNotHop
		}
	}
	var err error
	if parts.host, err = preset.CleanHost(text); err != nil {
		return hopParts{}, errNotHop
	}
	parts.typedHost = strings.Trim(strings.TrimSpace(text), "[]")
	return parts, nil
}
