package network

import (
	"fmt"
	"slices"
	"time"
)

const (
	// watchInterval is how often the sandbox's servers are listed. One that is in two lists running is there to stay.
	watchInterval = 2 * time.Second
	// maxServerHints keeps a cluster of servers that only talk to each other from filling the screen.
	maxServerHints = 3
)

// watchServers tells the user of servers that the host cannot reach. It says nothing of a test's, which is soon gone,
// or has let the kernel choose its port.
func (n *Network) watchServers() {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var before, told servers
	for len(told) < maxServerHints {
		select {
		case <-n.ctx.Done():
			return
		case <-ticker.C:
		}
		current := n.inside.now()
		for _, s := range current {
			if len(told) < maxServerHints && slices.Contains(before, s) && !told.has(s.port) && n.wantsHint(s.port) {
				told = append(told, s)
				n.Tell(fmt.Errorf("port %d listens only in the sandbox; --publish %[1]d would open it to this machine",
					s.port))
			}
		}
		before = current
	}
}

func (n *Network) wantsHint(port uint16) bool {
	isPublished := slices.ContainsFunc(n.Published, func(p Publication) bool { return p.Inside == port })
	isTarget := slices.ContainsFunc(n.Targets, func(t Target) bool { return t.IsLoopback() && t.Port == port })
	return !isPublished && !isTarget && !isEphemeral(port)
}

// isEphemeral reports whether the kernel can choose port. A new network has the default range, whatever the host's is.
func isEphemeral(port uint16) bool { return port >= 32768 && port <= 60999 }

// hintAtHostService tells the user if a connection to the loopback fails that would work outside.
func (n *Network) hintAtHostService(port uint16) {
	isWardens := slices.ContainsFunc(n.Published, func(p Publication) bool { return p.Outside == port })
	if isWardens || !n.outside.recent().has(port) || n.inside.now().has(port) {
		return
	}
	n.Tell(fmt.Errorf("the command cannot reach port %d of this machine; --allow-host localhost:%[1]d would let it",
		port))
}
