package httpapi

import (
	"bytes"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/warden/warden/preset"
)

// mayGoBeforePush reports whether auto_before_push applies to the caller, and the request would ask without it.
func (g *Grant) mayGoBeforePush() bool {
	return g.rules.AutoBeforePush && g.request.Program != nil && g.approval == preset.Prompt
}

func (g *Grant) admitBeforePush() {
	g.read = true
	g.approval = preset.Auto
	g.git.beforePush = true
}

// isProbe finds the empty request with which git tests its credential before a large push.
func (g *Grant) isProbe() bool {
	isEmptyPush := string(g.body) == "0000" && g.contentType() == "application/x-git-receive-pack-request"
	return isEmptyPush && g.url.RawQuery == "" && g.rule.isForGit()
}

// preparesPush finds the reads that git makes before it can say what it pushes: the list of refs, and LFS's list of
// locks. To ask about those would make one push several questions, of which only the last can be judged.
func (g *Grant) preparesPush() bool {
	if !g.mayGoBeforePush() || !g.read || g.hasOwnApproval() {
		return false
	}
	var suffix string
	switch {
	case g.listsRefsFor("git-receive-pack"):
		suffix = refsPath
	case g.isPostTo(verifyLocksPath):
		suffix = verifyLocksPath
	// LFS's hook lists the refs once more, as a fetch would. That tells the program what it has just been told.
	case g.listsRefsFor("git-upload-pack") && g.rules.git.listed.has(g.repository(refsPath)):
		suffix = refsPath
	case g.isLsRefs() && g.rules.git.listed.has(g.repository(fetchPath)):
		suffix = fetchPath
	default:
		return false
	}
	push := g.pushTo(strings.TrimSuffix(g.path, suffix))
	return push != nil && push.approval == preset.Prompt && push.rule.isForGit()
}

// hasOwnApproval reports whether the user has set an approval for this very rule.
func (g *Grant) hasOwnApproval() bool {
	return g.rule.entry > 0 || g.rule.number > 0 && g.rules.Rules[g.rule.number-1].Approval != ""
}

func (g *Grant) listsRefsFor(service string) bool {
	return g.method == http.MethodGet && strings.HasSuffix(g.path, refsPath) && g.url.RawQuery == "service="+service
}

func (g *Grant) isPostTo(suffix string) bool {
	return g.method == http.MethodPost && strings.HasSuffix(g.path, suffix) && g.url.RawQuery == ""
}

// isLsRefs finds the request of git's second protocol that lists refs, and fetches nothing.
func (g *Grant) isLsRefs() bool {
	return g.isPostTo(fetchPath) && !g.hasHeader("content-encoding") &&
		bytes.HasPrefix(g.body, []byte("0014command=ls-refs\n")) && bytes.Count(g.body, []byte("command=")) == 1
}

// trackListedRefs lets LFS's hook list the refs that a program has been given for a push. That ends once the hook has
// done so, or the push has gone.
func (g *Grant) trackListedRefs(status int) {
	listed := &g.rules.git.listed
	switch {
	case g.git.beforePush && g.listsRefsFor("git-receive-pack") && status == http.StatusOK:
		listed.add(g.repository(refsPath))
	case g.git.beforePush && g.isLsRefs():
		listed.remove(g.repository(fetchPath))
	case g.git.push != nil:
		listed.remove(g.repository(pushPath))
	}
}

// listedRefs holds the repositories whose refs a program has just been given for a push.
type listedRefs struct {
	mu    sync.Mutex
	until map[string]time.Time
}

// hookTime is how long a push's hook has to list the refs again.
const hookTime = time.Minute

func (l *listedRefs) add(repository string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.until == nil {
		l.until = map[string]time.Time{}
	}
	now := time.Now()
	maps.DeleteFunc(l.until, func(_ string, until time.Time) bool { return now.After(until) })
	l.until[repository] = now.Add(hookTime)
}

func (l *listedRefs) remove(repository string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.until, repository)
}

func (l *listedRefs) has(repository string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Before(l.until[repository])
}
