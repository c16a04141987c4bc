package run

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/network"
)

var defaultPorts = map[string]uint16{"http": 80, "https": 443}

// choosePorts reads the ports that are to be published.
func (r *run) choosePorts() error {
	for _, text := range r.Publish {
		port, err := network.ParsePublication(text)
		if err != nil {
			return optionErrorf("--publish: %w", err)
		}
		if slices.Contains(r.published, port) {
			continue
		}
		if slices.ContainsFunc(r.published, func(p network.Publication) bool { return p.Outside == port.Outside }) {
			return optionErrorf("--publish: port %d of this machine is given twice", port.Outside)
		}
		r.published = append(r.published, port)
	}
	return nil
}

// targets returns the served origins and places, and then the hosts that the user has named exactly.
func (r *run) targets() []network.Target {
	var urls []*url.URL
	for _, p := range r.served {
		if origin, err := url.Parse(p.rules.Origin()); err == nil {
			urls = append(urls, origin)
		}
	}
	for _, place := range r.places {
		urls = append(urls, &url.URL{Host: place.Address})
	}
	var targets []network.Target
	for _, u := range append(urls, r.hosts.Named()...) {
		target := network.Target{Host: u.Hostname(), Port: cmp.Or(network.ParsePort(u.Port()), defaultPorts[u.Scheme])}
		if !strings.HasPrefix(target.Host, "*.") && !slices.Contains(targets, target) {
			targets = append(targets, target)
		}
	}
	return targets
}
