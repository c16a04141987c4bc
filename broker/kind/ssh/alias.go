package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind/ssh/internal/userconfig"
	"github.com/warden/warden/preset"
)

// A stop is a hop with what the user's SSH config says of it.
type stop struct {
	hop
	// typed is the name that was given, which may be an alias.
	typed  string
	config userconfig.Host
}

// resolveStop reads [user@]host[:port] as ssh would. What the text gives comes first, then what given has, and then the
// config.
func resolveStop(ctx context.Context, text string, given hop) (*stop, error) {
	parsed, err := splitHop(text)
	if err != nil {
		return nil, err
	}
	isContradicted := parsed.user != "" && given.user != "" && parsed.user != given.user ||
		parsed.port != 0 && given.port != 0 && parsed.port != given.port
	if isContradicted {
		return nil, errors.New("has another user or port than --user and --port, or the template; use those flags")
	}
	s := &stop{typed: parsed.host}
	s.user = cmp.Or(parsed.user, given.user)
	if s.config, err = userconfig.Resolve(ctx, parsed.typedHost, s.user); err != nil {
		return nil, err
	}
	s.user = cmp.Or(s.user, s.config.User, s.config.LocalUser)
	s.port = cmp.Or(parsed.port, given.port, s.config.Port, defaultPort)
	if s.host, err = preset.CleanHost(s.config.Name); err != nil {
		return nil, fmt.Errorf("the HostName of %s %w", s.typed, err)
	}
	return s, nil
}

// configuredJumps returns the jump hosts by which the config reaches s.
func (s *stop) configuredJumps(ctx context.Context, room int) ([]*stop, error) {
	if s.config.HasProxyCommand {
		return nil, fmt.Errorf("your SSH config reaches %s by a ProxyCommand, which Warden does not run; "+
			"name the jump host with --jump, or give --jump '' to connect directly", s.typed)
	}
	return resolveJumps(ctx, s.config.Jumps, room)
}

// resolveJumps returns at most room stops. As in ssh, only the first entry brings jump hosts of its own.
func resolveJumps(ctx context.Context, entries []string, room int) ([]*stop, error) {
	if len(entries) > room {
		return nil, fmt.Errorf("the way has more than %d jump hosts, or a loop", maxJumps)
	}
	var stops []*stop
	for i, entry := range entries {
		s, err := resolveStop(ctx, entry, hop{})
		if err != nil {
			return nil, fmt.Errorf("a jump host: %w", err)
		}
		if i == 0 {
			if stops, err = s.configuredJumps(ctx, room-len(entries)); err != nil {
				return nil, err
			}
		}
		stops = append(stops, s)
	}
	return stops, nil
}

// checkOneKeyServes refuses a jump host for which the config has a key of its own, since a preset stores only one.
func checkOneKeyServes(jumps []*stop, server *stop) error {
	isServers := func(file string) bool { return slices.Contains(server.keyFiles(), file) }
	for _, jump := range jumps {
		if own := jump.config.IdentityFiles; len(own) > 0 && !slices.ContainsFunc(own, isServers) {
			return fmt.Errorf("your SSH config has another key for the jump host %s than for the server, and a preset "+
				"stores one; load both with ssh-add and give --ssh-agent, or give --jump %[1]s if one key serves both",
				jump.typed)
		}
	}
	return nil
}

func (s *stop) keyFiles() []string {
	if len(s.config.IdentityFiles) > 0 {
		return s.config.IdentityFiles
	}
	return userconfig.UsualIdentityFiles()
}

func jumpEntries(jumps []*stop) []string {
	var entries []string
	for _, jump := range jumps {
		entries = append(entries, strings.TrimPrefix(jump.String(), "ssh://"))
	}
	return entries
}
