package network

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/warden/warden/broker/kind/httpapi"
)

// A Target is a host that the user has named, by a preset or by --allow-host.
type Target struct {
	// Host is a name in lower case, or an address.
	Host string
	// Port is 0 for every port.
	Port uint16
}

func (t Target) String() string {
	if t.Port == 0 {
		return t.Host
	}
	return hostPort(t.Host, t.Port)
}

// IsLoopback reports whether a program inside would take the target for its own machine.
func (t Target) IsLoopback() bool { return httpapi.IsLoopback(t.Host) }

// loopbackTarget returns the host and port to which a connection to the loopback leads out, or "". Of the targets
// with that port, it takes the first that can have that address, or else the first.
func loopbackTarget(targets []Target, to netip.AddrPort) string {
	found := ""
	for _, target := range targets {
		if !target.IsLoopback() || target.Port != 0 && target.Port != to.Port() {
			continue
		}
		address := hostPort(target.Host, to.Port())
		if target.Host == "localhost" || target.Host == to.Addr().String() {
			return address
		}
		if found == "" {
			found = address
		}
	}
	return found
}

func hostPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// A Publication opens a port of the sandbox's on the host's loopback.
type Publication struct {
	Outside, Inside uint16
}

// ParsePublication reads "3000", or "8080:3000" with the host's port first.
func ParsePublication(text string) (Publication, error) {
	outsideText, insideText, hasBoth := strings.Cut(text, ":")
	if !hasBoth {
		insideText = outsideText
	}
	outside := ParsePort(outsideText)
	inside := ParsePort(insideText)
	if outside == 0 || inside == 0 {
		return Publication{}, fmt.Errorf("%q is not a port from 1 to 65535, or HOSTPORT:PORT", text)
	}
	return Publication{Outside: outside, Inside: inside}, nil
}

// ParsePort returns 0 for a text that is no port.
func ParsePort(text string) uint16 {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}
