package httpapi

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/gitpush"
	"github.com/warden/warden/preset"
)

const packSignature = "PACK"

// isPush reports whether any server could take the request for a push. Servers go by its type, its path or both.
func (r *Request) isPush() bool {
	method := cleanMethod(r.Method)
	if method == "" || isRead(method) {
		return false
	}
	if strings.Contains(strings.ToLower(r.header("content-type")), "receive-pack") {
		return true
	}
	rawPath, _, _ := strings.Cut(r.Path, "?")
	path, _ := decodePath(rawPath) // A path that cannot be decoded is refused for that.
	return method == http.MethodPost && strings.HasSuffix(strings.TrimRight(foldPath(path), "/ ."), pushPath)
}

// readPush reads the commands from the very bytes that will be sent. With a refusal, the push is nil or serves
// only to report it.
func (r *Request) readPush() (*gitpush.Push, *preset.Refusal) {
	var body io.Reader = bytes.NewReader(r.Body)
	if r.streamed() {
		body = bytes.NewReader(r.Program.start)
	}
	switch r.header("content-encoding") {
	case "":
	case "gzip":
		plain, err := gzip.NewReader(body)
		if err != nil {
			return nil, preset.InvalidRequest.Refuse("the push cannot be checked: it is not gzip, as it says")
		}
		body = plain
	default:
		return nil, preset.InvalidRequest.Refuse("the push cannot be checked: it is compressed, and not by gzip")
	}
	push, refusal := gitpush.Read(body)
	if refusal != nil {
		return push, refusal
	}
	next, err := io.ReadAll(io.LimitReader(body, int64(len(packSignature))))
	endsHere := len(next) == 0 && !r.streamed()
	if err != nil || !endsHere && string(next) != packSignature {
		return push, preset.InvalidRequest.Refuse("the push cannot be checked: what follows its commands is no pack")
	}
	return push, nil
}

func (g *Grant) checkPush() *preset.Refusal {
	if g.method != http.MethodPost || !strings.HasSuffix(g.path, pushPath) {
		return preset.InvalidRequest.Refuse("a git push is a POST to a path that ends in exactly " + pushPath)
	}
	// The commands are read from the client's body, so no other may be sent.
	if !bytes.Equal(g.body, g.request.Body) {
		return preset.InvalidRequest.Refuse("a git push cannot be a form, or have fields")
	}
	if g.mayGoBeforePush() && g.isProbe() {
		g.admitBeforePush()
		return nil
	}
	g.countAsWrite()
	// `warden preset test` tries a push with no body.
	if len(g.body) == 0 && !g.request.streamed() {
		g.git.push = &gitpush.Push{}
		return nil
	}
	var refusal *preset.Refusal
	if g.git.push, refusal = g.request.readPush(); refusal != nil {
		return refusal
	}
	return g.rules.git.pushRefs.CheckPush(g.rules.name, g.git.push)
}

func (g *Grant) describePush(action kind.Action) kind.Action {
	// The body is not shown, but a repeat must still have the same one.
	if len(g.body) > 0 {
		action.Exact += fmt.Sprintf(" (body's SHA-256 %x)", sha256.Sum256(g.body))
	}
	action = g.git.push.Describe(action, g.repository(pushPath))
	if g.url.RawQuery != "" || g.barsWindows() {
		action.Scope = ""
	}
	return action
}

// describeRefusedPush adds the refs to the log's record of a push that was not admitted.
func (r *Request) describeRefusedPush(action kind.Action) kind.Action {
	if !r.isPush() {
		return action
	}
	push, refusal := r.readPush()
	if refusal != nil {
		return action
	}
	return push.DescribeRefused(action)
}

// RefusePush answers a push that was not sent as a server would, so that git prints the refusal beside each ref. It
// reports false, and has written nothing, if the request is no such push.
func (p *Program) RefusePush(refusal *preset.Refusal) bool {
	request := p.Request(p.request.URL.RequestURI())
	if p.running || !request.isPush() {
		return false
	}
	push, _ := request.readPush()
	if push == nil {
		return false
	}
	report := push.Report(refusal)
	if report == nil {
		return false
	}
	// git listens only once it has sent its pack. If this fails, git has gone.
	_, _ = io.Copy(io.Discard, p.request.Body)
	p.w.Header().Set("Warden-Code", string(refusal.Code))
	p.w.Header().Set("Content-Type", "application/x-git-receive-pack-result")
	p.w.Header().Set("Content-Length", strconv.Itoa(len(report)))
	_, _ = p.w.Write(report)
	return true
}
