package ssh

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/gitpush"
	"github.com/warden/warden/broker/kind/ssh/internal/gitwire"
	"github.com/warden/warden/preset"
)

// servePush takes a push in two steps, as over HTTPS: the list of refs, and then the commands with their pack. Each
// step has a git-receive-pack of its own, so no server waits while a hook runs here or a person thinks. The server
// still holds each command to the old id in it.
func (c *gitCall) servePush(ctx context.Context) *preset.Refusal {
	// git's hook can start as soon as it has the list.
	endHookTime := c.begunPushes.add(c.repository())
	defer endHookTime()
	list := &refList{gitCall: c}
	refusal := c.do(ctx, list)
	if refusal == nil && list.isUnreadable {
		list = &refList{gitCall: c, mayCreate: true}
		refusal = c.do(ctx, list)
	}
	if refusal != nil || !list.isGiven {
		return refusal
	}

	p := &push{gitCall: c, input: bufio.NewReader(c.Stdin)}
	if wantsNothing(p.input) {
		return nil
	}
	endHookTime()
	if refusal = p.read(); refusal != nil {
		c.door.Reject(c.choose(list).name, p, refusal)
	} else {
		refusal = c.do(ctx, p)
	}
	if refusal != nil && !p.mayHaveGone && p.report(refusal) {
		return nil
	}
	return refusal
}

// wantsNothing waits for a client's answer to a list of refs, and reports whether it is content, or has given up.
func wantsNothing(input *bufio.Reader) bool {
	start, _ := input.Peek(len(gitwire.Flush)) // A client that has left has said all that it will.
	return len(start) == 0 || string(start) == gitwire.Flush
}

// A refList is the server's list of refs, which git needs before it can say what it pushes.
type refList struct {
	*gitCall
	// mayCreate is set if the repository cannot be read. Some forges create one as soon as a push to it begins.
	mayCreate bool

	// isUnreadable is set by a run that has found that, and stopped. isGiven is set if the program has the list.
	isUnreadable, isGiven bool
}

func (l *refList) check(p *Rules) (kind.Grant, *preset.Refusal) {
	action, refusal := p.checkGit(l.command)
	if refusal != nil {
		return nil, refusal
	}
	if !l.mayCreate && !p.pushApproval().Denies() {
		return &gitGrant{rules: p, action: p.asRefList(action), run: l.run}, nil
	}
	action = p.asPush(action)
	action.Sentence = "Begin a push to " + kind.Mention(l.command.Path) + ", which could not be read"
	action.Effect = "If it does not exist, the server may create it. You are then asked about the refs."
	action.Note = "before a push, to a repository that could not be read"
	return &gitGrant{rules: p, action: action, run: l.run}, nil
}

// listsRefsUnasked reports whether auto_before_push spares a question.
func (p *Rules) listsRefsUnasked() bool {
	return p.AutoBeforePush && p.approval == preset.Prompt && !p.pushApproval().Denies()
}

// asRefList makes a read's action that of a list of refs, before a push.
func (p *Rules) asRefList(action kind.Action) kind.Action {
	action.Sentence = "List the refs of " + kind.Mention(action.Object) + ", before a push"
	action.Scope = "lists of the refs of " + action.Object
	action.Note = "before a push"
	// An answer to this must not be kept for a fetch, which has the same command.
	action.Exact += " (only its list of refs)"
	if p.listsRefsUnasked() {
		action.Approval = preset.Auto
		action.Rule = "auto_before_push"
	}
	return action
}

// asPush makes a read's action that of a write, with the approval of a push.
func (p *Rules) asPush(action kind.Action) kind.Action {
	action.Read = false
	action.Approval = p.pushApproval()
	if p.PushApproval != "" {
		action.Rule = "push_approval"
	}
	return action
}

func (l *refList) run(ctx context.Context, session kind.Session, p *Rules) (kind.Outcome, error) {
	if !l.mayCreate && p.pushApproval() != preset.Auto {
		status, err := p.tryReading(ctx, session, l.command.Path)
		if err != nil || status != 0 {
			l.isUnreadable = true
			return kind.Outcome{Status: status, Failed: true}, err
		}
	}
	outcome, isGiven, err := l.giveList(ctx, session, p, l.GitProtocol)
	l.isGiven = isGiven
	return outcome, err
}

// giveList gives the program the list with which the service begins. Nothing of the program's reaches the server.
func (c *gitCall) giveList(
	ctx context.Context, session kind.Session, p *Rules, protocol string,
) (_ kind.Outcome, isGiven bool, _ error) {
	r, err := p.startGit(ctx, session, c.command, protocol)
	if err != nil {
		return kind.Outcome{}, false, err
	}
	defer r.close()
	askNothing(r)
	outcome, err := c.finish(r)
	return outcome, err == nil && !outcome.Failed && outcome.Streamed > 0, err
}

// tryReading begins a fetch, and returns its exit status. The program gets nothing of it.
func (p *Rules) tryReading(ctx context.Context, session kind.Session, path string) (status int, err error) {
	// In this version the server need not list its refs.
	r, err := p.startGit(ctx, session, gitwire.Command{Service: gitwire.UploadPack, Path: path}, "version=2")
	if err != nil {
		return 0, err
	}
	defer r.close()
	askNothing(r)
	return r.discard()
}

// A push is the commands that a program has sent, and the pack that it has yet to.
type push struct {
	*gitCall
	input *bufio.Reader
	// parsed was read from raw, which is what the server gets.
	parsed *gitpush.Push
	raw    bytes.Buffer
	// mayHaveGone is set once the server may have had some of the push.
	mayHaveGone bool
}

// read takes the commands. It waits for the pack to begin, since git may first compress for minutes.
func (p *push) read() (refusal *preset.Refusal) {
	if p.parsed, refusal = gitpush.Read(io.TeeReader(p.input, &p.raw)); refusal != nil {
		return refusal
	}
	if p.parsed.Signed {
		// Its certificate has a nonce from the first git-receive-pack, which the second would call false.
		return preset.InvalidRequest.Refuse("a signed push cannot go over SSH; use an HTTPS remote, or --no-signed")
	}
	if !p.parsed.HasPack() {
		return nil
	}
	if start, _ := p.input.Peek(len(gitwire.PackSignature)); string(start) != gitwire.PackSignature {
		return preset.InvalidRequest.Refuse("the push cannot be checked: what follows its commands is no pack")
	}
	return nil
}

func (p *push) Describe() kind.Action {
	return p.parsed.DescribeRefused(p.gitCall.Describe())
}

func (p *push) check(rules *Rules) (kind.Grant, *preset.Refusal) {
	action, refusal := rules.checkGit(p.command)
	if refusal != nil {
		return nil, refusal
	}
	if refusal := rules.pushRefs.CheckPush(rules.name, p.parsed); refusal != nil {
		return nil, refusal
	}
	action = p.parsed.Describe(rules.asPush(action), p.command.Path)
	// The commands' ids settle what the pack can bring, so a repeat with the same commands is the same push.
	action.Exact += fmt.Sprintf(" (commands' SHA-256 %x)", sha256.Sum256(p.raw.Bytes()))
	return &gitGrant{rules: rules, action: action, run: p.run}, nil
}

func (p *push) run(ctx context.Context, session kind.Session, rules *Rules) (kind.Outcome, error) {
	r, err := rules.startGit(ctx, session, p.command, p.GitProtocol)
	if err != nil {
		return kind.Outcome{}, err
	}
	defer r.close()
	if err := gitwire.SkipAdvertisement(r.stdout); err != nil {
		return kind.Outcome{}, fmt.Errorf("the server took no push, so nothing was sent: %w", explainFailure(r, err))
	}
	p.mayHaveGone = true
	// After deletions alone, whatever else the program writes is no part of the push.
	var pack io.Reader = strings.NewReader("")
	if p.parsed.HasPack() {
		pack = p.input
	}
	go func() {
		// git closes its output after the pack. A server that stops reading says why in its reply.
		_, err := io.Copy(r.stdin, io.MultiReader(bytes.NewReader(p.raw.Bytes()), pack))
		if err == nil {
			session.Sent()
		}
		_ = r.stdin.Close()
	}()
	return p.finish(r)
}

// explainFailure prefers what a service that did not begin has said on stderr. A long text is left out, since a cut
// could split a secret out of the scrubber's sight.
func explainFailure(r *relay, failure error) error {
	const maxBytes = 1024
	_ = r.stdin.Close() // This ends the service, if it has not ended.
	said, _ := io.ReadAll(io.LimitReader(r.stderr, maxBytes))
	if len(said) == 0 || len(said) == maxBytes || exitOf(r.remote.Wait()) == nil {
		return failure
	}
	return fmt.Errorf("it says: %s", bytes.TrimSpace(said))
}

// report answers as a server that rejects each ref would, so that git prints the refusal beside each. It reports
// false, and has written nothing, if the program has asked for no report.
func (p *push) report(refusal *preset.Refusal) bool {
	report := p.parsed.Report(refusal)
	if report == nil {
		return false
	}
	// git listens only once it has sent its pack, and other clients close nothing until they have the report. Either
	// step fails only if the program has gone.
	var draining sync.WaitGroup
	draining.Go(func() { _, _ = io.Copy(io.Discard, p.input) })
	_, _ = p.Stdout.Write(report)
	draining.Wait()
	return true
}
