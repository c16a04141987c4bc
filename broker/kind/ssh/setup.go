package ssh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const (
	knownHostsOption  = "known_hosts"
	fingerprintOption = "fingerprint"
)

var setup = kind.Setup{
	Options: []preset.Key{
		{Name: knownHostsOption, Help: "take host keys from this `file` (default: those that your ssh reads)"},
		{Name: fingerprintOption, Help: "accept the host key with this `fingerprint`; several are parted by commas"},
	},
	Complete:    complete,
	Trust:       trust,
	Diagnose:    sshkey.Diagnose,
	Recognises:  sshkey.Recognises,
	Prepare:     sshkey.Prepare,
	ParseTarget: parseTarget,
}

func parseTarget(text string) ([]string, error) {
	h, err := parseHop(text, "nobody") // A binding has no user.
	if err != nil {
		return nil, err
	}
	return []string{h.target().Name}, nil
}

// drafted is the keys of a draft that say where its servers are.
type drafted struct {
	Host     string   `toml:"host"`
	Port     int      `toml:"port"`
	User     string   `toml:"user"`
	Alias    string   `toml:"alias"`
	Jump     []string `toml:"jump"`
	HostKeys []string `toml:"host_keys"`
	SSHAgent bool     `toml:"ssh_agent"`
	Envs     map[string]struct {
		Host string `toml:"host"`
	} `toml:"env"`
}

// ways are the jump hosts, and the servers behind them: the preset's own first, and then its environments'.
type ways struct{ jumps, servers []*stop }

// each calls visit for each stop, with the jump hosts that lead to it.
func (w ways) each(visit func(s *stop, through []*stop) error) error {
	for i, s := range slices.Concat(w.jumps, w.servers) {
		if err := visit(s, w.jumps[:min(i, len(w.jumps))]); err != nil {
			return err
		}
	}
	return nil
}

// complete writes down all that the user's SSH config says, so that a later edit there cannot move the credential.
func complete(ctx context.Context, draft kind.Draft) error {
	var d drafted
	if err := draft.Decode(&d); err != nil {
		return err
	}
	w, err := d.resolve(ctx, draft)
	if err != nil {
		return err
	}
	server := w.servers[0]
	hints := sshkey.Hints{KeyFiles: server.keyFiles(), AgentSocket: server.config.AgentSocket}
	source, err := sshkey.Complete(ctx, draft, hints)
	if err != nil {
		return err
	}
	finder, err := newKeyFinder(draft, source, d.HostKeys)
	if err != nil {
		return err
	}
	if err := w.each(func(s *stop, through []*stop) error { return finder.find(ctx, s, through) }); err != nil {
		return err
	}
	if len(finder.unmatched) > 0 {
		return tomlfile.Errorf(fingerprintOption, "no host shows %s; one may be another machine", finder.unmatched[0])
	}
	// Keys that are just as a template has them stay the template's, so that an upgrade can replace them.
	if slices.Equal(finder.lines, d.HostKeys) {
		return nil
	}
	return draft.Set("host_keys", finder.lines)
}

// resolve follows aliases, and sets the keys that differ from what they lead to.
func (d *drafted) resolve(ctx context.Context, draft kind.Draft) (ways, error) {
	server, err := d.resolveServer(ctx)
	if err != nil {
		return ways{}, err
	}
	w := ways{servers: []*stop{server}}
	if w.jumps, err = d.resolveJumps(ctx, server); err != nil {
		return ways{}, err
	}
	changes := d.changesFor(server, w.jumps)
	for _, env := range slices.Sorted(maps.Keys(d.Envs)) {
		if d.Envs[env].Host == "" {
			continue
		}
		other, err := d.resolveOther(ctx, d.Envs[env].Host, server)
		if err != nil {
			return ways{}, fmt.Errorf("the host of environment %s: %w", env, err)
		}
		w.servers = append(w.servers, other)
		if other.host != d.Envs[env].Host {
			changes = append(changes, preset.Setting{Key: "env." + env + ".host", Value: other.host})
		}
	}
	for _, change := range changes {
		if err := draft.Set(change.Key, change.Value); err != nil {
			return ways{}, err
		}
	}
	return w, nil
}

func (d *drafted) resolveServer(ctx context.Context) (*stop, error) {
	if d.Host == "" {
		return nil, tomlfile.Errorf("host", "is needed: the server's name, or an alias from your SSH config")
	}
	if err := preset.CheckRange("port", d.Port, preset.MaxPort); err != nil {
		return nil, err
	}
	d.User = strings.TrimSpace(d.User)
	if d.User != "" && !userName().MatchString(d.User) {
		return nil, preset.AtKey("user", errNotUser)
	}
	server, err := resolveStop(ctx, d.Host, hop{user: d.User, port: d.Port})
	if err != nil {
		return nil, preset.AtKey("host", err)
	}
	if !userName().MatchString(server.user) {
		return nil, preset.AtKey("user", errNotUser)
	}
	return server, nil
}

func (d *drafted) resolveJumps(ctx context.Context, server *stop) ([]*stop, error) {
	if d.Jump != nil {
		jumps, err := resolveJumps(ctx, d.Jump, maxJumps)
		return jumps, preset.AtKey("jump", err)
	}
	jumps, err := server.configuredJumps(ctx, maxJumps)
	if err != nil || d.SSHAgent {
		return jumps, err
	}
	return jumps, checkOneKeyServes(jumps, server)
}

// resolveOther resolves an environment's server, which shares all but its name with the preset's own.
func (d *drafted) resolveOther(ctx context.Context, text string, server *stop) (*stop, error) {
	other, err := resolveStop(ctx, text, hop{user: server.user, port: server.port})
	if err != nil {
		return nil, err
	}
	// With the user left to it, the config tells whether it has one of its own.
	unaided, err := resolveStop(ctx, text, hop{})
	if err != nil {
		return nil, err
	}
	config := unaided.config
	hasOwnUser := d.User == "" && config.User != "" && config.User != server.user
	hasOwnPort := d.Port == 0 && config.Port != 0 && config.Port != server.port
	hasOwnWay := d.Jump == nil && (config.HasProxyCommand || !slices.Equal(config.Jumps, server.config.Jumps))
	if hasOwnUser || hasOwnPort || hasOwnWay {
		return nil, errors.New("your SSH config gives it another user, port or jump host than the preset's server, " +
			"and an environment changes only the host; make it a preset of its own")
	}
	return other, nil
}

func (d *drafted) changesFor(server *stop, jumps []*stop) []preset.Setting {
	var changes []preset.Setting
	change := func(differs bool, key string, value any) {
		if differs {
			changes = append(changes, preset.Setting{Key: key, Value: value})
		}
	}
	change(server.host != d.Host, "host", server.host)
	change(d.Port == 0 && server.port != defaultPort, "port", server.port)
	change(server.user != d.User, "user", server.user)
	change(d.Alias == "" && server.typed != server.host, "alias", server.typed)
	change(!slices.Equal(jumpEntries(jumps), d.Jump), "jump", jumpEntries(jumps))
	return changes
}
