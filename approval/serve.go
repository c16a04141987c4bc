package approval

import (
	"fmt"
	"io"
	"net"
	"os"
)

// A message is what an inbox sends to a desk. With an Answer, it answers the question called ID.
// Without one, it asks for the desk's questions and windows, and for the body of the question called ID.
type message struct {
	ID     string `json:"id,omitempty"`
	Answer Answer `json:"answer,omitempty"`
	Via    string `json:"via,omitempty"`
}

const maxMessageBytes = 1 << 10

// A reply is what the desk sends back.
type reply struct {
	// Rename this key whenever the form of a question changes. An inbox of another
	// version then shows nothing, and not a question that lacks some of its facts.
	Questions []questionFields `json:"questions"`
	Windows   []Window         `json:"windows"`
	Answered  bool             `json:"answered"`
}

// listenLocked opens the desk's socket, unless it is open and its file is still there.
func (d *Desk) listenLocked() {
	if d.listener != nil {
		if _, err := os.Lstat(d.listener.Addr().String()); err == nil {
			return
		}
		_ = d.listener.Close()
	}
	var err error
	d.listener, err = listen(d.Dir, deskPrefix, d.serve)
	if err != nil {
		d.Warn(fmt.Errorf("the inbox cannot reach this server: %w", err))
	}
}

// serve replies to one message. If the reply cannot be sent, the inbox has gone and there is nobody to tell.
func (d *Desk) serve(conn net.Conn) {
	var m message
	if err := readJSON(io.LimitReader(conn, maxMessageBytes), &m); err != nil {
		return
	}
	if m.Answer == NoAnswer {
		_ = writeJSON(conn, d.list(m.ID))
		return
	}
	err := d.recordAnswer(m.ID, m.Answer, m.Via)
	_ = writeJSON(conn, reply{Answered: err == nil})
}

// list returns the waiting questions and the windows. Only the question called withBody has its body.
func (d *Desk) list(withBody string) reply {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expireLocked()
	var listed reply
	for _, open := range d.questions {
		if open.answer != NoAnswer {
			continue
		}
		question := open.Question
		if question.ID != withBody {
			question.dropBody()
		}
		listed.Questions = append(listed.Questions, questionFields(question))
	}
	for _, open := range d.windows {
		window := open.Window
		window.SecondsLeft = open.expiry.left(d.Now()).Seconds()
		listed.Windows = append(listed.Windows, window)
	}
	return listed
}
