package daemon

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/warden/warden/approval"
)

// presence makes an open page count as a channel, for as long as it polls.
type presence struct {
	mu     sync.Mutex
	socket io.Closer
	timer  *time.Timer
}

func (p *presence) touch(dir string) (err error) {
	const absence = 5 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		p.timer = time.AfterFunc(absence, p.leave)
	}
	if p.timer.Reset(absence); p.socket == nil {
		p.socket, err = approval.Attend(dir)
	}
	return err
}

func (p *presence) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.socket != nil {
		_ = p.socket.Close()
		p.socket = nil
	}
}

func (d *Daemon) approvalsView(w http.ResponseWriter, _ *http.Request, who admin) {
	dir := approval.SocketDir(d.Home.Dir)
	if err := d.presence.touch(dir); err != nil {
		done(w, err)
		return
	}
	d.render(w, "approvals", struct {
		approval.Survey
		Locked bool
	}{approval.Look(dir, ""), who.policy.Locked()})
}

func (d *Daemon) find(id string) (approval.Waiting, error) {
	waiting := approval.Look(approval.SocketDir(d.Home.Dir), id).Waiting
	if i := slices.IndexFunc(waiting, func(w approval.Waiting) bool { return w.ID == id }); i >= 0 {
		return waiting[i], nil
	}
	return approval.Waiting{}, approval.ErrGone
}

func (d *Daemon) requestView(w http.ResponseWriter, r *http.Request, _ admin) {
	if request, err := d.find(r.URL.Query().Get("id")); err != nil {
		done(w, err)
	} else {
		d.render(w, "request", &request.Question)
	}
}

func (d *Daemon) answer(w http.ResponseWriter, r *http.Request, who admin) {
	request, err := d.find(r.PathValue("id"))
	via := "page (" + who.Name + ")"
	switch answer := approval.Answer(r.PostFormValue("answer")); {
	case err != nil:
	case answer == "always" && request.OffersAlways():
		if err = request.Answer(approval.Approve, via); err == nil {
			err = d.Home.AllowAlways(request.Question)
		}
	case answer == "always":
		err = approval.ErrNoAlways
	case answer == approval.Approve, answer == approval.Deny, answer == approval.ApproveWindow && request.OffersWindow():
		err = request.Answer(answer, via)
	default:
		err = errors.New("answer is approve, deny, window (if the preset has one) or always (for a read)")
	}
	done(w, err)
}
