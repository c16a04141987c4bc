// Package network joins a sandbox's network to Warden's proxy, with no help from the programs inside.
//
// A lookup gets a stand-in address from [Names]. A trap on connect finds the name again, and gives the connection to
// the proxy. The sandbox has no route to anywhere, so a program that gets round either of them reaches nothing.
package network

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
)

// maxNames bounds what a command can make the host remember. An address is never given to a second name, since a
// program may keep it for as long as it likes.
const maxNames = 1 << 15

var (
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	loopback6 = netip.IPv6Loopback()

	// firstStandIn lies in 198.18.0.0/15, which is set aside for benchmarks and is not routed on the internet.
	firstStandIn = netip.AddrFrom4([4]byte{198, 18, 1, 1})
)

// Names gives each name that the command looks up an address of its own. It asks no other resolver.
type Names struct {
	// onLoopback are the names that the host's hosts file gives a loopback address.
	onLoopback func() map[string][]netip.Addr

	mu        sync.Mutex
	next      netip.Addr
	addressOf map[string]netip.Addr
	nameOf    map[netip.Addr]string
}

// NewNames returns a table in which named, the hosts of presets and of --allow-host, always lead out. Any other name
// that hostsFile puts on the loopback means the sandbox's own.
func NewNames(hostsFile string, named []string) *Names {
	n := &Names{
		onLoopback: sync.OnceValue(func() map[string][]netip.Addr { return readLoopbackNames(hostsFile) }),
		next:       firstStandIn,
		addressOf:  map[string]netip.Addr{},
		nameOf:     map[netip.Addr]string{},
	}
	for _, name := range named {
		n.assignLocked(name)
	}
	return n
}

// Lookup returns the addresses of a name in lower case. It returns none once the table is full.
func (n *Names) Lookup(name string) []netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name == "localhost" {
		return []netip.Addr{loopback4, loopback6}
	}
	if address, isKnown := n.addressOf[name]; isKnown {
		return []netip.Addr{address}
	}
	if addresses := n.onLoopback()[name]; addresses != nil {
		return slices.Clone(addresses)
	}
	if strings.HasSuffix(name, ".localhost") {
		return []netip.Addr{loopback4, loopback6}
	}
	if len(n.nameOf) >= maxNames {
		return nil
	}
	return []netip.Addr{n.assignLocked(name)}
}

func (n *Names) assignLocked(name string) netip.Addr {
	address := n.next
	n.next = address.Next()
	n.addressOf[name] = address
	n.nameOf[address] = name
	return address
}

// Host returns the name for which address stands, or else the address itself.
func (n *Names) Host(address netip.Addr) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name, isKnown := n.nameOf[address]; isKnown {
		return name
	}
	return address.String()
}

func readLoopbackNames(hostsFile string) map[string][]netip.Addr {
	names := map[string][]netip.Addr{}
	text, _ := os.ReadFile(hostsFile) // A system need not have one.
	for line := range strings.Lines(string(text)) {
		line, _, _ = strings.Cut(line, "#")
		fields := strings.Fields(strings.ToLower(line))
		if len(fields) == 0 {
			continue
		}
		address, err := netip.ParseAddr(fields[0])
		if err != nil || !address.IsLoopback() {
			continue
		}
		for _, name := range fields[1:] {
			name = strings.TrimSuffix(name, ".")
			if !slices.Contains(names[name], address) {
				names[name] = append(names[name], address)
			}
		}
	}
	return names
}
