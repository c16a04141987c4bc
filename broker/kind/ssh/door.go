package ssh

import (
	"cmp"
	"context"
	"net"
	"slices"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/clientconfig"
	"github.com/warden/warden/broker/kind/ssh/internal/files"
	"github.com/warden/warden/broker/kind/ssh/internal/server"
	"github.com/warden/warden/preset"
)

// serveRun has Warden's own SSH server answer at each preset's host and alias.
func serveRun(run kind.Run) (kind.Service, error) {
	s, err := server.New(run.Tell)
	if err != nil {
		return kind.Service{}, err
	}
	var service kind.Service
	var logins []clientconfig.Login
	presetsAt := map[string][]string{}
	for _, p := range run.Presets {
		rules, _ := p.Rules.(*Rules)
		for _, login := range rules.logins() {
			logins = append(logins, login)
			presetsAt[login.Address()] = append(presetsAt[login.Address()], p.Name)
			service.Places = append(service.Places, kind.Place{Preset: p.Name, Address: login.Address()})
		}
	}
	service.Furnish = func(files kind.Files) { clientconfig.Furnish(files, logins, s.HostKey()) }
	shared := &sharedByRun{door: run.Door, httpsRemote: run.HTTPSRemote, openFiles: new(files.OpenCount)}
	service.Serve = func(ctx context.Context, address string, conn net.Conn) {
		s.Serve(ctx, conn, func(user string) server.Handler {
			return &visitor{sharedByRun: shared, address: address, user: user, presets: presetsAt[address]}
		})
	}
	return service, nil
}

// logins returns the ways in which a program can name the server. The alias is an address of its own, so it tells
// apart two servers that have one name behind different jump hosts.
func (p *Rules) logins() []clientconfig.Login {
	logins := []clientconfig.Login{{User: p.User, Host: p.Host, Port: p.Port}}
	if p.Alias != "" && p.Alias != p.Host {
		logins = append(logins, clientconfig.Login{User: p.User, Host: p.Alias, Port: p.Port})
	}
	return logins
}

// sharedByRun is what all the calls of one `warden run` have in common.
type sharedByRun struct {
	door kind.Door
	// httpsRemote is kind.Run's.
	httpsRemote func(host, path string) string
	begunPushes begunPushes
	openFiles   *files.OpenCount
}

// A visitor is a program's connection. It implements server.Handler.
type visitor struct {
	*sharedByRun
	// address and user are what the program asked for.
	address, user string
	// presets had that address when the run began.
	presets []string
}

func (v *visitor) Serve(ctx context.Context, call *server.Call) *preset.Refusal {
	presets, refusal := v.candidates()
	if refusal != nil {
		v.Refused(call.Describe(), refusal)
		return refusal
	}
	return (&programCall{Call: call, sharedByRun: v.sharedByRun, presets: presets}).serve(ctx)
}

func (v *visitor) Refused(asked kind.Action, refusal *preset.Refusal) {
	name := v.presets[0]
	if presets, _ := v.candidates(); len(presets) > 0 {
		name = presets[0].name
	}
	v.door.Reject(name, turnedAway(asked), refusal)
}

func (v *visitor) ExplainNoShell() *preset.Refusal {
	presets, refusal := v.candidates()
	if refusal != nil {
		return refusal
	}
	return presets[0].explainNoShell()
}

// turnedAway is a request that is only for the log.
type turnedAway kind.Action

func (t turnedAway) Describe() kind.Action { return kind.Action(t) }

// candidates returns the presets that now lead to the very account and server that the program asked for.
func (v *visitor) candidates() ([]*Rules, *preset.Refusal) {
	var found []*Rules
	var otherUsers []string
	var unusable *preset.Refusal
	for _, name := range v.presets {
		p, refusal := v.door.Preset(name)
		if refusal != nil {
			unusable = cmp.Or(unusable, refusal)
			continue
		}
		rules, _ := p.Rules.(*Rules)
		switch {
		case !slices.ContainsFunc(rules.logins(), func(l clientconfig.Login) bool { return l.Address() == v.address }):
			unusable = cmp.Or(unusable, CommandNotAllowed.Refuse(
				"preset %s has led to another server since this run began", preset.Loggable(name)))
		case rules.User == v.user:
			found = append(found, rules)
		case !slices.Contains(otherUsers, rules.User):
			otherUsers = append(otherUsers, rules.User)
		}
	}
	if len(found) == 0 {
		return nil, cmp.Or(unusable, CommandNotAllowed.Refuse(
			"no preset logs in here as %s; ask for %s, as in USER@HOST",
			kind.Mention(v.user), preset.Loggable(preset.Brief(otherUsers))))
	}
	for _, other := range found[1:] {
		if !slices.EqualFunc(found[0].route, other.route, func(a, b *hop) bool { return a.address() == b.address() }) {
			return nil, CommandNotAllowed.Refuse("presets %s and %s may mean different servers by this name; "+
				"use the alias of one", preset.Loggable(found[0].name), preset.Loggable(other.name))
		}
	}
	return found, nil
}
