package files

import (
	"fmt"
	"sync/atomic"
)

// These bound the open files and folders, each of which holds memory. A file has a connection to the server too.
const (
	maxOpenInSession = 8
	maxOpenInRun     = 64
)

// OpenCount counts the open files and folders of several sessions.
type OpenCount struct{ count atomic.Int32 }

// takeRoom counts one more open file or folder. Unless it fails, call freeRoom. Both need the server's lock.
func (s *server) takeRoom(verb, name string) error {
	s.open++
	inRun := s.program.Open.count.Add(1)
	if s.open <= maxOpenInSession && inRun <= maxOpenInRun {
		return nil
	}
	s.freeRoom()
	return s.reject(verb, name,
		fmt.Sprintf("a session can have %d files open at once, and a run %d", maxOpenInSession, maxOpenInRun))
}

func (s *server) freeRoom() {
	s.open--
	s.program.Open.count.Add(-1)
}
