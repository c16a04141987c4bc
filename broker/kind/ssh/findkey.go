package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/userconfig"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

var fingerprintForm = preset.LazyRegexp(`^SHA256:[A-Za-z0-9+/]{43}$`)

// A keyFinder gets the host keys of a draft. A key that comes from the network counts only if a person accepts it, or
// has given its fingerprint, or an authority that they trust vouches for it.
type keyFinder struct {
	draft  kind.Draft
	source *sshkey.Source
	// drafted is host_keys as the draft has it, and lines is what it is to become.
	drafted, lines []string
	// knownHosts and fingerprints are the options.
	knownHosts   string
	fingerprints []string
}

func newKeyFinder(draft kind.Draft, source *sshkey.Source, drafted []string) (*keyFinder, error) {
	f := &keyFinder{draft: draft, source: source, drafted: drafted}
	if path := draft.Option(knownHostsOption); path != "" {
		f.knownHosts = sshkey.ExpandHome(path)
		if _, err := os.Stat(f.knownHosts); err != nil {
			return nil, preset.AtKey(knownHostsOption, err)
		}
	}
	for _, fingerprint := range strings.Fields(strings.ReplaceAll(draft.Option(fingerprintOption), ",", " ")) {
		if !fingerprintForm().MatchString(fingerprint) {
			return nil, tomlfile.Errorf(fingerprintOption, "must be as `ssh-keygen -l` prints it, starting with SHA256:")
		}
		f.fingerprints = append(f.fingerprints, fingerprint)
	}
	return f, nil
}

// find gives s its keys: from the template, else from known_hosts, else from the server.
func (f *keyFinder) find(ctx context.Context, s *stop, through []*stop) (err error) {
	if s.keys, err = readHostKeys(f.drafted, &s.hop); err != nil {
		return err
	}
	if s.keys.isEmpty() || f.knownHosts != "" || len(f.fingerprints) > 0 {
		if s.keys, err = f.discover(ctx, s, through); err != nil {
			return err
		}
	}
	f.keep(s)
	return nil
}

func (f *keyFinder) keep(s *stop) {
	for _, line := range s.keys.lines(s.knownName()) {
		if !slices.Contains(f.lines, line) {
			f.lines = append(f.lines, line)
		}
	}
}

func (f *keyFinder) discover(ctx context.Context, s *stop, through []*stop) (hostKeys, error) {
	known, err := f.lookUp(s, s.port)
	if err != nil {
		return hostKeys{}, err
	}
	if len(known.own) > 0 && len(f.fingerprints) == 0 {
		f.draft.Say(fmt.Sprintf("The host key of %s is taken from known_hosts: %s.", s.address(), describeKeys(known.own)))
		return known, nil
	}
	shown, err := f.fetch(ctx, s, through, known)
	if err != nil {
		return hostKeys{}, fmt.Errorf("the host key of %s cannot be fetched (%w); "+
			"check the address, or give --known-hosts with a file that has it", s.address(), err)
	}
	key := plainKey(shown)
	if known.revokes(shown) {
		return hostKeys{}, revokedKey(s, key)
	}
	if len(f.fingerprints) == 0 && known.vouchFor(s.address(), shown) {
		f.draft.Say(fmt.Sprintf("The host key of %s is certified by an authority in known_hosts: %s.",
			s.address(), describeKeys(known.authorities)))
		return known, nil
	}
	if !f.isKnownByOtherName(s, known, shown) {
		f.draft.Say(fmt.Sprintf("%s shows the host key %s.", s.address(), sshkey.Fingerprint(key)))
		err = f.accept(key)
	}
	return hostKeys{own: []ssh.PublicKey{key}}, err
}

// isKnownByOtherName takes what ssh would: a certificate for the HostKeyAlias, or a key that is listed with no port.
func (f *keyFinder) isKnownByOtherName(s *stop, known hostKeys, shown ssh.PublicKey) bool {
	if len(f.fingerprints) > 0 {
		return false
	}
	if alias := s.config.KeyAlias; alias != "" {
		return known.vouchFor(net.JoinHostPort(alias, "0"), shown)
	}
	portless, err := f.lookUp(s, defaultPort)
	return err == nil && userconfig.Contains(portless.own, plainKey(shown))
}

// lookUp returns what known_hosts has for s at a port.
func (f *keyFinder) lookUp(s *stop, port int) (hostKeys, error) {
	files := s.config.KnownHostsFiles
	if f.knownHosts != "" {
		files = []string{f.knownHosts}
	}
	address := net.JoinHostPort(s.host, strconv.Itoa(port))
	if alias := s.config.KeyAlias; alias != "" {
		address = net.JoinHostPort(strings.ToLower(alias), strconv.Itoa(defaultPort))
	}
	known, err := userconfig.LookUp(files, address)
	if err != nil {
		return hostKeys{}, fmt.Errorf("known_hosts cannot be read: %w", err)
	}
	if port != defaultPort && len(known.Own)+len(known.Authorities) == 0 {
		// An authority is often listed with no port, and a certificate has none.
		portless, err := f.lookUp(s, defaultPort)
		return hostKeys{authorities: portless.authorities, revoked: known.Revoked}, err
	}
	return hostKeys{own: known.Own, authorities: known.Authorities, revoked: known.Revoked}, nil
}

func (f *keyFinder) hasFingerprintOf(key ssh.PublicKey) bool {
	return slices.Contains(f.fingerprints, ssh.FingerprintSHA256(plainKey(key)))
}

// accept fails unless the person stands for a key that they have just been shown.
func (f *keyFinder) accept(key ssh.PublicKey) error {
	const compare = "`ssh-keygen -l -f /etc/ssh/ssh_host_ed25519_key.pub` prints on the server"
	switch {
	case f.hasFingerprintOf(key):
		return nil
	case len(f.fingerprints) > 0:
		return errors.New("none of its keys has a fingerprint that --fingerprint gives, so it may be another machine")
	case !f.draft.CanAsk():
		return fmt.Errorf("a host key must be accepted: run this on a terminal, or give --known-hosts FILE, "+
			"or give --fingerprint with what %s", compare)
	case f.draft.Confirm("Compare it with what " + compare + ". Trust this key?"):
		return nil
	default:
		return errors.New("the host key was not accepted")
	}
}

func revokedKey(s *stop, key ssh.PublicKey) error {
	return fmt.Errorf("%s shows the host key %s, which is revoked", s.address(), sshkey.Fingerprint(key))
}

func describeKeys(keys []ssh.PublicKey) string {
	var names []string
	for _, key := range keys {
		names = append(names, sshkey.Fingerprint(key))
	}
	return strings.Join(names, ", ")
}
