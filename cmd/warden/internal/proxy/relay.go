package proxy

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/cmd/warden/internal/pace"
	"github.com/warden/warden/preset"
)

// loopbackNames all lead to the same port, so a connection cannot tell which of them its program gave.
var loopbackNames = []string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}

// settleOrigin returns the origin for a request in a tunnel to opened. If plain HTTP calls the loopback by another
// name, that is the origin of a preset with that name, or else r is readdressed to opened.
func (p *Proxy) settleOrigin(r *http.Request, opened *url.URL) string {
	areLoopback := slices.Contains(loopbackNames, opened.Hostname()) &&
		slices.Contains(loopbackNames, strings.ToLower(r.URL.Hostname()))
	if opened.Scheme != "http" || !areLoopback || r.URL.Port() != opened.Port() {
		return opened.String()
	}
	if named := httpapi.OriginOf(r.URL); p.presets[named] != nil {
		return named
	}
	r.URL.Host = opened.Host
	return opened.String()
}

// relay takes a request for a preset's origin through the pipeline.
func (p *Proxy) relay(w http.ResponseWriter, r *http.Request, origin string) {
	if !httpapi.HasOrigin(r.URL, origin) || r.Method == http.MethodConnect {
		p.reject(w, r, preset.InvalidRequest.Refuse("Host must be the one that the tunnel was opened to, %s",
			preset.Loggable(origin)))
		return
	}
	select {
	case p.room <- struct{}{}:
		defer func() { <-p.room }()
	case <-r.Context().Done():
		return
	}
	done := pace.Call()
	defer done()
	// Without this, net/http would throw part of an upload away as soon as the reply begins.
	_ = http.NewResponseController(w).EnableFullDuplex()

	reply := &statusRecorder{ResponseWriter: pacedReply{w}}
	refusal, begun := p.call(p.presets[origin], reply, withPacedBody(r))
	if refusal != nil && begun {
		panic(http.ErrAbortHandler) // This cuts the connection, so the program sees that the reply is not whole.
	}
	if refusal != nil {
		refuse(reply, r, refusal)
	}
	if r.ContentLength != 0 && (refusal != nil || reply.status >= http.StatusMultipleChoices) {
		drain(w, r.Body)
	}
}

// An attempt is how one try at a call ended.
type attempt struct {
	refusal *preset.Refusal
	// begun is set once the program has part of the reply.
	begun bool
	// parked is set if the call must wait for its turn, and be tried again.
	parked *parkedCall
}

// call sends r through one of presets. After a refusal nothing has been written to w, unless begun is set.
func (p *Proxy) call(presets []string, w http.ResponseWriter, r *http.Request) (refusal *preset.Refusal, begun bool) {
	turn := &turn{turns: p.turns}
	defer turn.release()
	first := p.try(presets, w, r, turn)
	if first.parked == nil {
		return first.refusal, first.begun
	}
	defer first.parked.close()
	if !turn.await(r.Context()) {
		refusal := broker.Cancelled.Refuse("the call was cancelled before its turn; nothing was sent")
		return p.broker.Reject(p.client, first.parked.logged, refusal).Refusal, false
	}
	second := p.try(presets, w, first.parked.replay(r), turn)
	return second.refusal, second.begun
}

// try sends r, or parks it if it needs a turn and none is free. When it returns, the body is no longer in memory.
func (p *Proxy) try(presets []string, w http.ResponseWriter, r *http.Request, turn *turn) attempt {
	program := httpapi.NewProgram(w, r)
	defer program.Close()
	call, refusal := p.choose(presets, r, program)
	var parked *parkedCall
	if refusal == nil && p.needsTurn(call) && !turn.tryTake() {
		parked, refusal = park(p.spoolDir, call)
	}
	if refusal != nil {
		return ended(program, p.broker.Reject(p.client, call, refusal).Refusal)
	}
	if parked != nil {
		return attempt{parked: parked}
	}
	result := p.broker.Do(r.Context(), p.client, call)
	result.Share.Release()
	p.warnOfNotes(result)
	p.hintAtFix(result.Refusal)
	return ended(program, result.Refusal)
}

// ended returns the attempt that a call has made. A refused push is answered here, in git's own protocol.
func ended(program *httpapi.Program, refusal *preset.Refusal) attempt {
	if refusal != nil && program.RefusePush(refusal) {
		return attempt{}
	}
	return attempt{refusal: refusal, begun: program.Begun}
}

// warnOfNotes gives the user what an agent would be told, since a program's reply has no place for it.
func (p *Proxy) warnOfNotes(result broker.Result) {
	for _, note := range result.Notes {
		p.warn(errors.New(note))
	}
}

// hintAtFix tells the user how to allow a refused call, since many programs print only the status.
func (p *Proxy) hintAtFix(refusal *preset.Refusal) {
	if refusal != nil && refusal.Fix != "" {
		p.hint(errors.New("a call was refused for want of a rule; to allow it, run `" + refusal.Fix + "`"))
	}
}

// reject logs and answers a request that is turned away before a preset is chosen.
func (p *Proxy) reject(w http.ResponseWriter, r *http.Request, refusal *preset.Refusal) {
	p.broker.RejectAt(p.client, httpapi.ToolName, r.Host, refusal)
	refuse(w, r, refusal)
}
