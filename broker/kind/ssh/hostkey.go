package ssh

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/preset"
)

const authorityMarker = "cert-authority"

// hostKeys are what a person has confirmed for one host.
type hostKeys struct {
	// own are the host's keys. authorities are those that may vouch for another, by a certificate.
	own, authorities []ssh.PublicKey
}

// loadHostKeys gives each hop its lines of host_keys, which it cleans in place.
func (p *Rules) loadHostKeys() error {
	for i, line := range p.HostKeys {
		marker, hosts, key, _, rest, err := ssh.ParseKnownHosts([]byte(line))
		if err != nil || len(rest) > 0 || len(hosts) != 1 || marker != "" && marker != authorityMarker {
			return preset.AtKey("host_keys", errors.New(
				`each entry is a line of known_hosts for one host, such as "example.com ssh-ed25519 AAAA…"`))
		}
		host := knownhosts.Normalize(strings.ToLower(hosts[0]))
		p.HostKeys[i] = hostKeyLine(host, key, marker == authorityMarker)
		for _, h := range p.route {
			if knownhosts.Normalize(h.address()) == host {
				h.keys.add(key, marker == authorityMarker)
			}
		}
	}
	for _, h := range p.route {
		if len(h.keys.own)+len(h.keys.authorities) == 0 {
			return preset.AtKey("host_keys", fmt.Errorf("has no key for %s", knownhosts.Normalize(h.address())))
		}
	}
	return nil
}

// hostKeyLine returns an entry of host_keys. host is as known_hosts spells it.
func hostKeyLine(host string, key ssh.PublicKey, isAuthority bool) string {
	line := host + " " + sshkey.Line(key)
	if isAuthority {
		return "@" + authorityMarker + " " + line
	}
	return line
}

func (k *hostKeys) add(key ssh.PublicKey, isAuthority bool) {
	if isAuthority {
		k.authorities = append(k.authorities, key)
	} else {
		k.own = append(k.own, key)
	}
}

// algorithms returns those that the confirmed keys can be shown with. A server has several keys, and would otherwise
// show one that looks like a change.
func (k *hostKeys) algorithms() []string {
	return slices.DeleteFunc(ssh.SupportedAlgorithms().HostKeys, func(algorithm string) bool {
		if strings.Contains(algorithm, "-cert-") {
			return len(k.authorities) == 0
		}
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-sha2-") {
			keyType = ssh.KeyAlgoRSA
		}
		return !slices.ContainsFunc(k.own, func(key ssh.PublicKey) bool { return key.Type() == keyType })
	})
}

// verify is the handshake's look at the server's key, which comes before any credential is offered.
func (h *hop) verify(address string, remote net.Addr, shown ssh.PublicKey) error {
	checker := ssh.CertChecker{
		IsHostAuthority: func(key ssh.PublicKey, _ string) bool { return containsKey(h.keys.authorities, key) },
	}
	if checker.CheckHostKey(address, remote, shown) == nil {
		return nil
	}
	if certificate, isCertificate := shown.(*ssh.Certificate); isCertificate {
		shown = certificate.Key
	}
	if containsKey(h.keys.own, shown) {
		return nil
	}
	return h.keyChanged("the key " + ssh.FingerprintSHA256(shown))
}

func containsKey(keys []ssh.PublicKey, wanted ssh.PublicKey) bool {
	return slices.ContainsFunc(keys, func(key ssh.PublicKey) bool {
		return bytes.Equal(key.Marshal(), wanted.Marshal())
	})
}

// keyChanged refuses a server that showed something other than a confirmed key. shown must be Warden's own words.
func (h *hop) keyChanged(shown string) *preset.Refusal {
	return HostKeyChanged.Refuse("%s showed %s, which the user has not confirmed, so it may be another machine; "+
		"no credential was offered. Tell the user", preset.Loggable(h.address()), preset.Loggable(shown))
}
