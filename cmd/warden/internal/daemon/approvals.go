package daemon

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/warden/warden/approval"
)

// answerAlways is the page's own answer, which approves a read and stores an "always allow" for it.
const answerAlways approval.Answer = "always"

// presence makes an open page count as a channel, for as long as it polls.
type presence struct {
	mu     sync.Mutex
	socket io.Closer
	timer  *time.Timer
}

// renew tells the servers that use dir that a person is there, for the next few seconds.
func (p *presence) renew(dir string) error {
	const lifetime = 5 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		p.timer = time.AfterFunc(lifetime, p.leave)
	} else {
		p.timer.Reset(lifetime)
	}
	if p.socket != nil {
		return nil
	}
	socket, err := approval.Attend(dir)
	if err != nil {
		return err
	}
	p.socket = socket
	return nil
}

func (p *presence) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.socket != nil {
		_ = p.socket.Close()
		p.socket = nil
	}
}

// approvalsView lists the ids of the waiting questions, and the open windows. The page polls it.
func (d *Daemon) approvalsView(w http.ResponseWriter, _ *http.Request, who admin) {
	dir := approval.SocketDir(d.Home.Dir)
	if err := d.presence.renew(dir); err != nil {
		done(w, err)
		return
	}
	view := struct {
		approval.Survey
		Locked bool
	}{
		Survey: approval.Look(dir, ""),
		Locked: who.policy.Locked(),
	}
	d.render(w, "approvals", view)
}

// requestView draws the card of one question.
func (d *Daemon) requestView(w http.ResponseWriter, r *http.Request, _ admin) {
	waiting, err := d.findQuestion(r.URL.Query().Get("id"))
	if err != nil {
		done(w, err)
		return
	}
	d.render(w, "question", &waiting.Question)
}

// answer passes a person's answer to the server that waits for it.
func (d *Daemon) answer(w http.ResponseWriter, r *http.Request, who admin) {
	waiting, err := d.findQuestion(r.PathValue("id"))
	if err != nil {
		done(w, err)
		return
	}
	answer := approval.Answer(r.PostFormValue("answer"))
	via := "page (" + who.Name + ")"
	switch {
	case answer == answerAlways:
		err = d.allowAlways(waiting, via)
	case answer == approval.Approve, answer == approval.Deny:
		err = waiting.Answer(answer, via)
	case answer == approval.ApproveWindow && waiting.OffersWindow():
		err = waiting.Answer(answer, via)
	default:
		err = errors.New("answer is approve, deny, window (if the preset has one) or always (for a read)")
	}
	done(w, err)
}

// allowAlways approves first, so that nothing is stored for a question that was denied elsewhere meanwhile.
func (d *Daemon) allowAlways(waiting approval.Waiting, via string) error {
	if !waiting.OffersAlways() {
		return approval.ErrNoAlways
	}
	if err := waiting.Answer(approval.Approve, via); err != nil {
		return err
	}
	return d.Home.AllowAlways(waiting.Question)
}

// findQuestion returns the waiting question called id, with its body, or approval.ErrGone.
func (d *Daemon) findQuestion(id string) (approval.Waiting, error) {
	survey := approval.Look(approval.SocketDir(d.Home.Dir), id)
	for _, waiting := range survey.Waiting {
		if waiting.ID == id {
			return waiting, nil
		}
	}
	return approval.Waiting{}, approval.ErrGone
}
