package approval

import (
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// Attend tells the servers that use dir that a person is there, so that their calls wait for an answer.
// The caller must close the result when the person leaves.
func Attend(dir string) (io.Closer, error) { return listen(dir, inboxPrefix, func(net.Conn) {}) }

// Waiting is a question that waits at some server's desk.
type Waiting struct {
	Question
	socket string
}

// Survey is what all of a home's servers hold.
type Survey struct {
	Waiting []Waiting // The oldest is first.
	Windows []Window
}

// Look asks every server that uses dir, and leaves out any that does not reply.
// Only the question called withBody comes with its body.
func Look(dir, withBody string) Survey {
	sockets := findSockets(dir, deskPrefix)
	replies := make([]reply, len(sockets))
	var asking sync.WaitGroup
	for i, socket := range sockets {
		asking.Go(func() { replies[i], _ = exchange(socket, message{ID: withBody}) })
	}
	asking.Wait()

	var survey Survey
	for i, socket := range sockets {
		survey.Windows = append(survey.Windows, replies[i].Windows...)
		for _, fields := range replies[i].Questions {
			survey.Waiting = append(survey.Waiting, Waiting{Question: Question(fields), socket: socket})
		}
	}
	slices.SortStableFunc(survey.Waiting, func(a, b Waiting) int { return a.Time.Compare(b.Time) })
	return survey
}

// Answer gives a person's answer to the server that waits for it. The log names via as the channel.
// It returns ErrGone unless the server confirms that it took the answer.
func (w Waiting) Answer(answer Answer, via string) error {
	r, err := exchange(w.socket, message{ID: w.ID, Answer: answer, Via: via})
	if err != nil || !r.Answered {
		return ErrGone
	}
	return nil
}

// exchange sends m to a desk. If it fails, the reply is empty, so that no question is shown in part.
func exchange(socket string, m message) (reply, error) {
	conn, err := dial(socket)
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(socketTimeout)); err != nil {
		return reply{}, err
	}
	if err := writeJSON(conn, m); err != nil {
		return reply{}, err
	}
	var r reply
	if err := readJSON(conn, &r); err != nil {
		return reply{}, err
	}
	return r, nil
}
