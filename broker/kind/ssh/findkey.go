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
	// unmatched are the fingerprints that no kept key has.
	unmatched []string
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
			return nil, tomlfile.Errorf(fingerprintOption, "must be SHA256:…, as `ssh-keygen -l` prints it")
		}
		f.fingerprints = append(f.fingerprints, fingerprint)
	}
	f.unmatched = slices.Clone(f.fingerprints)
	return f, nil
}

// find gives s its keys: from the template, else from known_hosts, else from the server.
func (f *keyFinder) find(ctx context.Context, s *stop, through []*stop) error {
	known, err := readHostKeys(f.drafted, &s.hop)
	if err != nil {
		return err
	}
	origin := "the template"
	isFromTemplate := !known.isEmpty() && f.knownHosts == ""
	if !isFromTemplate {
		origin = "known_hosts"
		if known, err = f.lookUp(s, s.port); err != nil {
			return err
		}
	}
	s.keys = known
	// An authority in known_hosts may be for other hosts, and a fingerprint is there to be checked. Both need a look.
	isSettled := isFromTemplate || len(known.own) > 0
	if isSettled && len(f.unmatched) == 0 {
		f.draft.Say(fmt.Sprintf("The host key of %s is taken from %s: %s.", s.address(), origin, known.describe()))
	} else if s.keys, err = f.discover(ctx, s, through, known); err != nil {
		return err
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
	for _, key := range s.keys.own {
		kept := ssh.FingerprintSHA256(key)
		f.unmatched = slices.DeleteFunc(f.unmatched, func(given string) bool { return given == kept })
	}
}

// discover returns the keys to trust, once s has shown one.
func (f *keyFinder) discover(ctx context.Context, s *stop, through []*stop, known hostKeys) (hostKeys, error) {
	shown, err := f.fetch(ctx, s, through, known)
	if err != nil {
		return hostKeys{}, fmt.Errorf("the host key of %s cannot be fetched (%w); "+
			"check the address, or give --known-hosts with a file that has it", s.address(), err)
	}
	key := plainKey(shown)
	if known.revokes(shown) {
		return hostKeys{}, revokedKey(s, key)
	}
	f.draft.Say(fmt.Sprintf("%s shows the host key %s.", s.address(), sshkey.Fingerprint(key)))
	only := hostKeys{own: []ssh.PublicKey{key}}
	switch {
	case f.hasFingerprintOf(key):
		return only, nil
	case known.trusts(s.address(), shown):
		f.draft.Say("It is known, by " + known.describe() + ".")
		return known, nil
	case f.isKnownByOtherName(s, known, shown):
		f.draft.Say("known_hosts has it for that host, under another name.")
		return only, nil
	default:
		return only, f.accept(key)
	}
}

// isKnownByOtherName takes what ssh would: a certificate for the HostKeyAlias, or a key that is listed with no port.
func (f *keyFinder) isKnownByOtherName(s *stop, known hostKeys, shown ssh.PublicKey) bool {
	if alias := s.config.KeyAlias; alias != "" {
		return known.vouchFor(net.JoinHostPort(alias, "0"), shown)
	}
	portless, err := f.lookUp(s, defaultPort)
	return err == nil && len(known.own) == 0 && userconfig.Contains(portless.own, plainKey(shown))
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

func (k *hostKeys) describe() string {
	var names []string
	for _, key := range k.own {
		names = append(names, sshkey.Fingerprint(key))
	}
	for _, key := range k.authorities {
		names = append(names, "the authority "+sshkey.Fingerprint(key))
	}
	return strings.Join(names, ", ")
}
