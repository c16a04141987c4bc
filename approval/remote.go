package approval

import (
	"cmp"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// Attend tells the servers that use dir that a person is there, until it is closed.
func Attend(dir string) (io.Closer, error) { return listen(dir, inboxKind, func(net.Conn) {}) }

// Waiting is a request at some server's desk.
type Waiting struct {
	Question
	socket string
}

// Survey is what all of a home's servers hold.
type Survey struct {
	Waiting []Waiting // oldest first
	Windows []Window
}

// Look asks every server that uses dir. Only the request called withBody comes with its body.
func Look(dir, withBody string) Survey {
	paths := sockets(dir, deskKind)
	replies := make([]reply, len(paths))
	var all sync.WaitGroup
	for i, path := range paths {
		all.Go(func() { replies[i], _ = exchange(path, query{ID: withBody}) }) // a server that is gone has nothing waiting
	}
	all.Wait()
	var s Survey
	for i, r := range replies {
		s.Windows = append(s.Windows, r.Windows...)
		for _, request := range r.Questions {
			s.Waiting = append(s.Waiting, Waiting{Question(request), paths[i]})
		}
	}
	slices.SortStableFunc(s.Waiting, func(a, b Waiting) int { return a.Time.Compare(b.Time) })
	return s
}

// Answer gives a person's answer to the server that waits for it.
func (w Waiting) Answer(answer Answer, via string) error {
	if r, err := exchange(w.socket, query{ID: w.ID, Answer: answer, Via: via}); err != nil || !r.Answered {
		return ErrGone
	}
	return nil
}

func exchange(path string, q query) (reply, error) {
	conn, err := dial(path)
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	var r reply
	err = cmp.Or(conn.SetDeadline(time.Now().Add(socketPatience)), send(conn, q), receive(conn, &r))
	return r, err
}
