package ssh

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/userconfig"
	"github.com/warden/warden/broker/kind/sshkey"
)

// trust looks at the key of each host of a confirmed preset, and replaces those that the person accepts a change of.
func trust(ctx context.Context, draft kind.Draft) error {
	var d drafted
	if err := draft.Decode(&d); err != nil {
		return err
	}
	w, err := d.confirmedWays()
	if err != nil {
		return err
	}
	source := &sshkey.Source{}
	if err := draft.Decode(source); err != nil {
		return err
	}
	if err := source.Clean(); err != nil {
		return err
	}
	finder, err := newKeyFinder(draft, source, d.HostKeys)
	if err != nil {
		return err
	}
	hasChanged := false
	err = w.each(func(s *stop, through []*stop) error {
		isReplaced, err := finder.recheck(ctx, s, through)
		hasChanged = hasChanged || isReplaced
		finder.keep(s)
		return err
	})
	if err != nil || !hasChanged {
		return err
	}
	return draft.Set("host_keys", finder.lines)
}

// confirmedWays returns the hosts as a call reaches them. The user's SSH config has no say in that.
func (d *drafted) confirmedWays() (ways, error) {
	hosts := []string{d.Host}
	for _, env := range slices.Sorted(maps.Keys(d.Envs)) {
		if host := d.Envs[env].Host; host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	var w ways
	for _, host := range hosts {
		p := &Rules{spec: spec{Host: host, Port: d.Port, User: d.User, Jump: d.Jump}}
		if err := p.loadRoute(); err != nil {
			return ways{}, err
		}
		w.servers = append(w.servers, &stop{hop: *p.server()})
		w.jumps = nil
		for _, jump := range p.route[:len(p.route)-1] {
			w.jumps = append(w.jumps, &stop{hop: *jump})
		}
	}
	return w, nil
}

// recheck gives s its confirmed keys, or the one that it now shows if the person accepts that.
func (f *keyFinder) recheck(ctx context.Context, s *stop, through []*stop) (isReplaced bool, err error) {
	if s.keys, err = readHostKeys(f.drafted, &s.hop); err != nil {
		return false, err
	}
	shown, err := f.fetch(ctx, s, through, s.keys)
	if err != nil {
		return false, fmt.Errorf("the host key of %s cannot be fetched: %w", s.address(), err)
	}
	if s.keys.trusts(s.address(), shown) {
		return false, nil
	}
	s.config.KnownHostsFiles = []string{sshkey.ExpandHome("~/.ssh/known_hosts")}
	known, err := f.lookUp(s, s.port)
	if err != nil {
		return false, err
	}
	key := plainKey(shown)
	if s.keys.revokes(shown) || known.revokes(shown) {
		return false, revokedKey(s, key)
	}
	f.draft.Say(
		fmt.Sprintf("The host key of %s has changed. Unless you know why, it may be another machine.", s.address()),
		"  confirmed: "+s.keys.describe(),
		"  now shown: "+sshkey.Fingerprint(key),
	)
	// Only a file that the person names stands for their yes. ssh may have added to the usual one by itself.
	isInNamedFile := f.knownHosts != "" && userconfig.Contains(known.own, key)
	if !isInNamedFile {
		if err := f.accept(key); err != nil {
			return false, err
		}
	}
	s.keys.own = []ssh.PublicKey{key}
	return true, nil
}
