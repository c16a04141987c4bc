package db

import (
	"cmp"
	"context"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// SessionNotAllowed is a program's connection that gets no session.
const SessionNotAllowed preset.Code = "session_not_allowed"

var (
	variableName = preset.LazyRegexp(`^[A-Za-z_]\w*$`)
	urlVariable  = preset.LazyRegexp(`^\w*_(URL|URI|DSN)$`)
)

func (p *Rules) loadSessions() error {
	p.URLEnv = strings.TrimSpace(p.URLEnv)
	const toolsOnly = "%s presets have the tools only for now, and no sessions for programs"
	switch {
	case p.engine.Serve == nil && p.AllowSessions:
		return tomlfile.Errorf("allow_sessions", toolsOnly, p.engine.Type)
	case p.engine.Serve == nil && p.URLEnv != "":
		return tomlfile.Errorf("url_env", toolsOnly, p.engine.Type)
	case p.AllowSessions && p.NamedOnly:
		return tomlfile.Errorf("allow_sessions", "cannot go with named_only, since a session can send any statement")
	case p.URLEnv != "" && !p.AllowSessions:
		return tomlfile.Errorf("url_env", "has no effect without allow_sessions")
	case p.URLEnv != "" && !variableName().MatchString(p.URLEnv):
		return tomlfile.Errorf("url_env", "is not the name of an environment variable")
	}
	if name := strings.ToUpper(p.FromURL); p.AllowSessions && urlVariable().MatchString(name) {
		p.URLEnv = cmp.Or(p.URLEnv, name)
	}
	return nil
}

// Account is where a preset's sessions lead, and as whom.
type Account struct {
	// Address is a host and a port.
	Address, User, Database string
	// URLEnv is the variable that tells programs so, if there is one.
	URLEnv string
}

// Account returns the preset's. A server takes the account's name for the database's, if that is not given.
func (p *Rules) Account() Account {
	return Account{Address: p.address(), User: p.User, Database: cmp.Or(p.Database, p.User), URLEnv: p.URLEnv}
}

// SessionRequest is a program's wish for a connection of its own. It implements kind.Request.
type SessionRequest struct {
	// Address, User and Database are what the program asked for.
	Address, User, Database string
	// Relay logs in, and serves the program until either side has gone. It must fail with a *PrivilegedError, before
	// the program has sent anything, if the server says that the account is privileged.
	Relay func(context.Context, kind.Session, Login) (kind.Outcome, error)
}

// Describe implements kind.Request.
func (r *SessionRequest) Describe() kind.Action {
	return kind.Action{Target: r.Address, Verb: "session", Object: "as " + kind.Mention(r.User)}
}

// check refuses an account whose rights the set-up has found to bar a session. Each login asks the server again.
func (r *SessionRequest) check(p *Rules) (kind.Grant, *preset.Refusal) {
	account := p.Account()
	switch {
	case !p.AllowSessions:
		return nil, SessionNotAllowed.Refuse("preset %s allows no sessions; use its tools", preset.Loggable(p.name))
	case r.Address != account.Address:
		return nil, SessionNotAllowed.Refuse("preset %s has led to another server since this run began",
			preset.Loggable(p.name))
	case r.User != account.User || r.Database != account.Database:
		return nil, SessionNotAllowed.Refuse("preset %s connects only as user %s to database %s",
			preset.Loggable(p.name), preset.Loggable(account.User), preset.Loggable(account.Database))
	case p.MachineRights:
		return nil, p.refuseSession("privileged").
			Then(". If it has lost those rights, the user can run `warden preset trust " + p.name + "`")
	}
	action := r.Describe()
	action.Target = p.place()
	action.Rule = "allow_sessions"
	action.Approval = preset.Stricter(p.approval, preset.Prompt)
	action.Streams = true
	action.AnswerStands = true
	action.Sentence = "Let this run's programs connect to " + kind.Mention(account.Database) + " as " +
		kind.Mention(account.User)
	action.Effect = "A session has the role's full rights: it can change or drop whatever the role can, and set the " +
		"role's own password. Statements are neither shown nor logged. " +
		"Your answer covers all of this run's connections."
	return &sessionGrant{rules: p, request: r, action: action}, nil
}

func (p *Rules) refuseSession(privilege string) *preset.Refusal {
	return SessionNotAllowed.Refuse("the account of preset %s is %s, so a session would be a shell on the server. "+
		"Use db_query, or ask the user for a preset whose role has no superuser, file or program rights, such as one "+
		"that only owns the database", preset.Loggable(p.name), preset.Loggable(privilege))
}

// A sessionGrant is an admitted session.
type sessionGrant struct {
	rules   *Rules
	request *SessionRequest
	action  kind.Action
}

func (g *sessionGrant) Action() kind.Action { return g.action }

func (g *sessionGrant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	login, err := g.rules.Login(ctx, session)
	if err != nil {
		return kind.Outcome{}, err
	}
	outcome, err := g.request.Relay(ctx, session, login)
	if privileged, isPrivileged := asPrivileged(err); isPrivileged {
		return outcome, g.rules.refuseSession(privileged.Privilege)
	}
	return outcome, err
}
