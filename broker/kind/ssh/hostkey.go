package ssh

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/warden/warden/broker/kind/ssh/internal/userconfig"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/preset"
)

// The markers that a line of known_hosts can start with, after an "@".
const (
	authorityMarker = "cert-authority"
	revokedMarker   = "revoked"
)

// hostKeys are what a person has confirmed for one host.
type hostKeys struct {
	// own are the host's keys. authorities may vouch for another by a certificate, unless it is revoked.
	own, authorities, revoked []ssh.PublicKey
}

// A hostKeyEntry is a line of host_keys.
type hostKeyEntry struct {
	// host is as known_hosts spells it.
	marker, host string
	key          ssh.PublicKey
}

func parseHostKeyEntry(line string) (hostKeyEntry, error) {
	marker, hosts, key, _, rest, err := ssh.ParseKnownHosts([]byte(line))
	if err != nil || len(rest) > 0 || len(hosts) != 1 ||
		!slices.Contains([]string{"", authorityMarker, revokedMarker}, marker) {
		return hostKeyEntry{}, preset.AtKey("host_keys", errors.New(
			`each entry is a line of known_hosts for one host, such as "example.com ssh-ed25519 AAAA…"`))
	}
	return hostKeyEntry{marker: marker, host: knownhosts.Normalize(strings.ToLower(hosts[0])), key: key}, nil
}

func (e hostKeyEntry) String() string {
	line := e.host + " " + sshkey.Line(e.key)
	if e.marker != "" {
		return "@" + e.marker + " " + line
	}
	return line
}

// knownName is the hop's name in known_hosts.
func (h *hop) knownName() string { return knownhosts.Normalize(h.address()) }

// loadHostKeys gives each hop its lines of host_keys, which it cleans in place.
func (p *Rules) loadHostKeys() (err error) {
	for i, line := range p.HostKeys {
		entry, err := parseHostKeyEntry(line)
		if err != nil {
			return err
		}
		p.HostKeys[i] = entry.String()
	}
	for _, h := range p.route {
		if h.keys, err = readHostKeys(p.HostKeys, h); err != nil {
			return err
		}
		if h.keys.isEmpty() {
			const format = "has no key for %s; add its line from known_hosts, or add the preset again"
			return preset.AtKey("host_keys", fmt.Errorf(format, h.knownName()))
		}
	}
	return nil
}

// readHostKeys returns what lines of host_keys have for h.
func readHostKeys(lines []string, h *hop) (hostKeys, error) {
	var k hostKeys
	for _, line := range lines {
		entry, err := parseHostKeyEntry(line)
		switch {
		case err != nil:
			return hostKeys{}, err
		case entry.host != h.knownName():
		case entry.marker == authorityMarker:
			k.authorities = append(k.authorities, entry.key)
		case entry.marker == revokedMarker:
			k.revoked = append(k.revoked, entry.key)
		default:
			k.own = append(k.own, entry.key)
		}
	}
	return k, nil
}

// lines is the reverse of readHostKeys. Revoked keys are left out unless an authority could vouch for one.
func (k *hostKeys) lines(host string) []string {
	var lines []string
	add := func(marker string, keys []ssh.PublicKey) {
		for _, key := range keys {
			lines = append(lines, hostKeyEntry{marker, host, key}.String())
		}
	}
	add("", k.own)
	add(authorityMarker, k.authorities)
	if len(k.authorities) > 0 {
		add(revokedMarker, k.revoked)
	}
	return lines
}

func (k *hostKeys) isEmpty() bool { return len(k.own)+len(k.authorities) == 0 }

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
func (h *hop) verify(address string, _ net.Addr, shown ssh.PublicKey) error {
	if h.keys.trusts(address, shown) {
		return nil
	}
	return h.keyChanged("the key " + ssh.FingerprintSHA256(plainKey(shown)))
}

func (k *hostKeys) trusts(address string, shown ssh.PublicKey) bool {
	return !k.revokes(shown) && (userconfig.Contains(k.own, plainKey(shown)) || k.vouchFor(address, shown))
}

// vouchFor reports whether shown is a valid certificate for the host of address, from one of the authorities.
func (k *hostKeys) vouchFor(address string, shown ssh.PublicKey) bool {
	checker := ssh.CertChecker{
		IsHostAuthority: func(key ssh.PublicKey, _ string) bool { return userconfig.Contains(k.authorities, key) },
	}
	return checker.CheckHostKey(address, nil, shown) == nil
}

func (k *hostKeys) revokes(shown ssh.PublicKey) bool {
	certificate, isCertificate := shown.(*ssh.Certificate)
	return userconfig.Contains(k.revoked, plainKey(shown)) ||
		isCertificate && userconfig.Contains(k.revoked, certificate.SignatureKey)
}

// plainKey returns the key in a certificate, or else key itself.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, isCertificate := key.(*ssh.Certificate); isCertificate {
		return certificate.Key
	}
	return key
}

// keyChanged refuses a server that showed something other than a confirmed key. shown must be Warden's own words.
func (h *hop) keyChanged(shown string) *preset.Refusal {
	return HostKeyChanged.Refuse("%s showed %s, which the user has not confirmed, so it may be another machine; "+
		"no credential was offered. Tell the user, who can compare the keys with `warden preset trust`",
		preset.Loggable(h.address()), preset.Loggable(shown))
}
