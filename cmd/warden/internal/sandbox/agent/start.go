package agent

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// loginInterval is how long a refreshed login may take to cross, in either direction. Watching the files instead would
// slow each exit.
const loginInterval = 250 * time.Millisecond

// Start fills the agent's own folder, which must have been furnished, and keeps the login in step with the host's.
// What goes wrong with a single file is told to warn, as a sentence. Call finish once nothing runs in the sandbox.
func (s *State) Start(warn func(string)) (finish func(), err error) {
	s.own, err = os.OpenRoot(s.ownPath("."))
	if err != nil {
		return nil, err
	}
	report := func(what string, step func() error) {
		if err := s.locked(step); err != nil {
			warn(fmt.Sprintf("%s %s: %v.", s.agent.Name, what, err))
		}
	}
	// Each run on the folder shares this lock, so that the first and the last know that they are alone.
	running := flock.New(filepath.Join(s.kept, "running.lock"))
	isAlone, _ := running.TryLock()
	report("does not get all earlier sessions", func() error { return s.importHistory(isAlone) })
	if err := errors.Join(running.Unlock(), running.RLock()); err != nil {
		return nil, errors.Join(err, running.Close(), s.own.Close())
	}
	report("does not get all your settings", s.giveSettings)
	report("does not get your login", func() error { return s.syncLogins(atStart) })

	stop := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() { s.followLogins(stop) })
	return func() {
		defer s.own.Close()
		defer running.Close()
		close(stop)
		following.Wait()
		report("keeps its login only for this project", func() error { return s.syncLogins(endOf(running)) })
	}, nil
}

// endOf gives up this run's share of the lock, and returns the moment that its end is.
func endOf(running *flock.Flock) moment {
	if running.Unlock() != nil {
		return meanwhile
	}
	if isLast, _ := running.TryLock(); isLast {
		return atLastEnd
	}
	return meanwhile
}

// locked runs step while no other run on the project changes the records.
func (s *State) locked(step func() error) error {
	lock := flock.New(filepath.Join(s.kept, "records.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return step()
}

func (s *State) followLogins(stop <-chan struct{}) {
	ticker := time.NewTicker(loginInterval)
	defer ticker.Stop()
	var synced string
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
		}
		if stamps := s.loginStamps(); stamps != synced {
			synced = stamps
			// The agent has the screen. An error that lasts is told at the end.
			_ = s.locked(func() error { return s.syncLogins(meanwhile) })
		}
	}
}

func (s *State) giveSettings() error {
	record := readRecord[digests](s.recordPath("settings"))
	var errs []error
	for name, shown := range s.settings {
		given, err := s.mergeSettings(name, shown, record.now[name])
		if err != nil {
			errs = append(errs, err)
			continue
		}
		record.now[name] = given
	}
	return errors.Join(append(errs, record.save())...)
}

func (s *State) writeOwn(name string, doc document) error {
	data, err := doc.encode(name)
	if err != nil {
		return err
	}
	return replaceFile(s.own, name, bytes.NewReader(data))
}
