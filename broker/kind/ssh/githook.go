package ssh

import (
	"bufio"
	"context"
	"sync"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// begunPushes counts, by repository, the pushes that have yet to send their commands. That is when
// git runs its pre-push hook.
type begunPushes struct {
	mu     sync.Mutex
	counts map[string]int
}

// add counts a push until end is first called.
func (b *begunPushes) add(repository string) (end func()) {
	b.change(repository, 1)
	return sync.OnceFunc(func() { b.change(repository, -1) })
}

func (b *begunPushes) change(repository string, by int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.counts == nil {
		b.counts = map[string]int{}
	}
	b.counts[repository] += by
	if b.counts[repository] == 0 {
		delete(b.counts, repository)
	}
}

func (b *begunPushes) has(repository string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.counts[repository] > 0
}

// repository tells the call's repository from those on other servers.
func (c *gitCall) repository() string { return c.presets[0].server().String() + " " + c.command.Path }

// isHooksLook reports whether a fetch may be LFS's hook, which lists the refs once more, and would add a question to a
// push that auto_before_push keeps to one.
func (c *gitCall) isHooksLook() bool {
	if !c.begunPushes.has(c.repository()) {
		return false
	}
	return c.choose(&hooksLook{gitCall: c}).listsRefsUnasked()
}

// serveHooksLook gives the list alone. If the program then wants a commit, that is a fetch like any other.
func (c *gitCall) serveHooksLook(ctx context.Context) *preset.Refusal {
	look := &hooksLook{gitCall: c}
	if refusal := c.do(ctx, look); refusal != nil || !look.isGiven {
		return refusal
	}
	input := bufio.NewReader(c.Stdin)
	if wantsNothing(input) {
		return nil
	}
	return c.do(ctx, &fetch{gitCall: c, input: input, hasList: true})
}

// A hooksLook is the list of refs with which a fetch begins in git's first protocol, which every client speaks.
type hooksLook struct {
	*gitCall
	isGiven bool
}

func (l *hooksLook) check(p *Rules) (kind.Grant, *preset.Refusal) {
	action, refusal := p.checkGit(l.command)
	if refusal != nil {
		return nil, refusal
	}
	return &gitGrant{rules: p, action: p.asRefList(action), run: l.run}, nil
}

func (l *hooksLook) run(ctx context.Context, session kind.Session, p *Rules) (outcome kind.Outcome, err error) {
	outcome, l.isGiven, err = l.giveList(ctx, session, p, "")
	return outcome, err
}
