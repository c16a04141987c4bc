package ssh

import (
	"context"
	"errors"
	"io"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/ssh/internal/gitwire"
	"github.com/warden/warden/preset"
)

// A gitCall is a program's call of one of git's services. The server gets command, and never the program's own text.
type gitCall struct {
	*programCall
	command gitwire.Command
}

// serveGit serves a command for which gitwire.IsCommand holds.
func (c *programCall) serveGit(ctx context.Context) *preset.Refusal {
	command, err := gitwire.ParseCommand(c.Command)
	if err != nil {
		return c.reject(CommandNotAllowed.Refuse("%s cannot be run: %v",
			preset.Loggable(command.Service), preset.Loggable(err)))
	}
	if c.GitProtocol != "" && !gitwire.IsProtocol(c.GitProtocol) {
		return c.reject(CommandNotAllowed.Refuse("GIT_PROTOCOL may only name a version of git's protocol"))
	}
	call := &gitCall{programCall: c, command: command}
	switch {
	case command.IsLFS():
		return call.serveLFS()
	case command.Service == gitwire.ReceivePack:
		return call.servePush(ctx)
	case command.Service == gitwire.UploadPack && call.isHooksLook():
		return call.serveHooksLook(ctx)
	default:
		return c.do(ctx, &fetch{gitCall: call, input: c.Stdin})
	}
}

// Describe implements kind.Request.
func (c *gitCall) Describe() kind.Action { return describeGitCommand(c.command) }

// A gitGrant is an admitted step of a gitCall.
type gitGrant struct {
	rules  *Rules
	action kind.Action
	run    func(context.Context, kind.Session, *Rules) (kind.Outcome, error)
}

func (g *gitGrant) Action() kind.Action { return g.action }

func (g *gitGrant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	return g.run(ctx, session, g.rules)
}

// A fetch takes commits or an archive. Nothing that a client says to either service can change a repository.
type fetch struct {
	*gitCall
	input io.Reader
	// hasList is set if the program has had the list of refs already, in git's first protocol.
	hasList bool
}

func (f *fetch) check(p *Rules) (kind.Grant, *preset.Refusal) {
	action, refusal := p.checkGit(f.command)
	if refusal != nil {
		return nil, refusal
	}
	action.Sentence = "Fetch from " + kind.Mention(f.command.Path)
	action.Scope = "fetches from " + f.command.Path
	return &gitGrant{rules: p, action: action, run: f.run}, nil
}

func (f *fetch) run(ctx context.Context, session kind.Session, p *Rules) (kind.Outcome, error) {
	protocol := f.GitProtocol
	if f.hasList {
		protocol = ""
	}
	r, err := p.startGit(ctx, session, f.command, protocol)
	if err != nil {
		return kind.Outcome{}, err
	}
	defer r.close()
	if f.hasList {
		if err := gitwire.SkipAdvertisement(r.stdout); err != nil {
			return kind.Outcome{}, err
		}
	}
	go func() {
		_, _ = io.Copy(r.stdin, f.input) // If a side has hung up, the reply ends too.
		_ = r.stdin.Close()
	}()
	return f.finish(r)
}

// startGit starts a service. protocol may be "". The caller must close the relay.
func (p *Rules) startGit(
	ctx context.Context, session kind.Session, command gitwire.Command, protocol string,
) (*relay, error) {
	r, err := p.startRelay(ctx, session, command.String(), protocol)
	if err != nil {
		return nil, err
	}
	// git cleans up when its input ends. If it were killed, it would leave its locks on the refs.
	r.remote.endsWithInput.Store(true)
	return r, nil
}

// askNothing tells a service that the client wants no more than the list with which it begins.
func askNothing(r *relay) {
	_, _ = io.WriteString(r.stdin, gitwire.Flush) // A service that has ended already says why by its exit.
	_ = r.stdin.Close()
}

// finish gives the program a service's output, less the secrets. It does without Session.Stream, so that a push which
// has gone out whole is left to finish, however long its hooks take.
func (c *gitCall) finish(r *relay) (kind.Outcome, error) {
	scrubber := r.session.Scrubber()
	packets := func(to scrub.Flusher, from io.Reader) (int, error) {
		reply := gitwire.Reply{Scrubber: scrubber, DataIsText: c.command.Service == gitwire.ReceivePack}
		err := reply.Copy(to, from)
		return reply.Redactions, err
	}
	lines := func(to scrub.Flusher, from io.Reader) (int, error) {
		return scrubber.Copy(to, io.NopCloser(from), scrub.Open)
	}
	outcome, err := r.finishWith(c.Call, packets, lines)
	if errors.Is(err, gitwire.ErrSecretInPack) {
		return outcome, preset.UpstreamFailed.Refuse("%v, so it was cut off; tell the user", preset.Loggable(err))
	}
	return outcome, err
}
