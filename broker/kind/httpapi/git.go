package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/gitpush"
	"github.com/warden/warden/broker/kind/httpapi/internal/lfs"
	"github.com/warden/warden/preset"
)

// These follow a repository's path.
const (
	pushPath        = "/git-receive-pack"
	fetchPath       = "/git-upload-pack"
	refsPath        = "/info/refs"
	batchPath       = "/info/lfs/objects/batch"
	verifyLocksPath = "/info/lfs/locks/verify"
)

// gitRules are what a preset has for git, beside its rules.
type gitRules struct {
	pushRefs gitpush.Refs
	// sealer makes its key when it is first needed.
	sealer func() *lfs.Sealer
	listed listedRefs
}

// gitGrant is what the check has found of git in a request. At most one field is set.
type gitGrant struct {
	push     *gitpush.Push
	batch    *lfsBatch
	transfer *lfsTransfer
	// beforePush is set for a read that goes unasked, since the push that it prepares will ask.
	beforePush bool
}

func (p *Rules) loadGit() (err error) {
	p.git.sealer = sync.OnceValue(lfs.NewSealer)
	p.git.pushRefs, err = gitpush.CompileRefs(p.PushRefs)
	return err
}

// checkGit looks into a request that the rules have admitted, if it is one of git's.
func (g *Grant) checkGit() *preset.Refusal {
	switch {
	case g.request.isPush():
		return g.checkPush()
	case g.method == http.MethodPost && strings.Contains(foldPath(g.path), batchPath):
		return g.checkBatch()
	case g.preparesPush():
		g.admitBeforePush()
	}
	return nil
}

// isGit reports whether the request's path is one of those that git and LFS add to a repository's.
func (g *Grant) isGit() bool {
	endsPath := func(suffix string) bool { return strings.HasSuffix(g.path, suffix) }
	return slices.ContainsFunc([]string{pushPath, fetchPath, refsPath, batchPath, verifyLocksPath}, endsPath)
}

// pushTo returns what the rules make of a push to a repository's path, or nil if they refuse it.
func (g *Grant) pushTo(repository string) *Grant {
	address := url.URL{Path: repository + pushPath}
	push := &Grant{
		rules: g.rules, request: g.request, method: http.MethodPost, decidedAs: http.MethodPost,
		path: address.Path, sent: sentPath(address.EscapedPath()),
	}
	var refusal *preset.Refusal
	if push.rule, push.approval, refusal = g.rules.decide(push); refusal != nil {
		return nil
	}
	push.countAsWrite()
	return push
}

// countAsWrite is for a request that changes something, even if its rule says that it is a read.
func (g *Grant) countAsWrite() {
	g.read = false
	g.approval = preset.Stricter(g.approval, g.rule.approval.For(false))
}

var namesGitService = preset.LazyRegexp(`(upload|receive)\W*-pack`)

// isForGit tells a rule that was written for git from a wide one, behind which there may be any API.
func (r *rule) isForGit() bool { return namesGitService().MatchString(r.path.String()) }

// GitBase returns the URL beneath which the preset serves git, or nil if it does not. isRoot is set if whole
// repositories' paths follow it, as under a forge in a subfolder. Otherwise its own path is the start of theirs.
func (p *Rules) GitBase() (base *url.URL, isRoot bool) {
	isGit := func(r rule) bool { return r.isForGit() && !r.approval.Denies() }
	if !slices.ContainsFunc(p.rules, isGit) {
		return nil, false
	}
	isRoot = slices.ContainsFunc(p.rules, func(r rule) bool {
		return isGit(r) && r.path.Matches("/owner/name.git"+fetchPath)
	})
	address := *p.base
	return &address, isRoot
}

// repository names the repository before suffix in the request's path. git and LFS differ on its ".git".
func (g *Grant) repository(suffix string) string {
	path := strings.TrimSuffix(g.url.Path, suffix)
	return strings.TrimPrefix(strings.TrimSuffix(path, ".git"), "/")
}

// describeGit adds what the check has found of git to the request's action.
func (g *Grant) describeGit(action kind.Action) kind.Action {
	switch {
	case g.git.push != nil:
		return g.describePush(action)
	case g.git.batch != nil:
		return g.describeBatch(action)
	case g.git.transfer != nil:
		return g.git.transfer.describe(action)
	case g.git.beforePush:
		action.Note = "before a push, which asks"
	}
	return action
}

// header returns the value of one of the request's headers, as the client wrote it. name is in lower case.
func (r *Request) header(name string) string {
	var values []string
	for _, f := range r.Headers {
		if cleanHeader(f.Name) == name {
			values = append(values, strings.TrimSpace(f.Value))
		}
	}
	return strings.Join(values, ", ")
}
