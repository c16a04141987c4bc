package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// A login is the part of a JSON file with which the agent reaches its model. A refresh makes the old tokens worthless,
// so the host's file and the agent's own are kept in step while the run lasts.
type login struct {
	name string
	// shown is the member of the file that the agent gets, or "" for all.
	shown string
	// tokens and details are the only keys that go back to the host. None may name a program, a path or a server.
	// A login has at least one of the tokens.
	tokens, details []string
}

var errNoLogin = errors.New("it does not look like a login")

// in returns the login's part of a file.
func (l login) in(doc document) leaves {
	if l.shown == "" {
		return doc.leaves()
	}
	if value, isThere := doc[l.shown]; isThere {
		return document{l.shown: value}.leaves()
	}
	return leaves{}
}

// mayBeIn spares the parsing of a large file that seldom has a login.
func (l login) mayBeIn(file string) bool {
	data, err := nolink.ReadFile(file, maxDocumentBytes)
	if err != nil {
		return !nolink.IsAbsent(err)
	}
	return bytes.Contains(data, []byte(l.shown))
}

func (l login) hasToken(values leaves) bool {
	for _, value := range values.under(l.tokens...) {
		if text, _ := value.(string); text != "" {
			return true
		}
	}
	return false
}

// carried returns the values that may go back to the host.
func (l login) carried(values leaves) leaves {
	carried := leaves{}
	for key, value := range values {
		if slices.Contains(l.tokens, string(key)) || slices.Contains(l.details, string(key)) {
			carried[key] = value
		}
	}
	return carried
}

// isPlain reports whether value is a number, a short line of ASCII, a list of those, or nothing.
func isPlain(value any) bool {
	const maxText, maxItems = 16 << 10, 64
	switch value := value.(type) {
	case nil, float64:
		return true
	case string:
		return len(value) <= maxText && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	case []any:
		return len(value) <= maxItems && !slices.ContainsFunc(value, func(item any) bool {
			_, isText := item.(string)
			return !isText || !isPlain(item)
		})
	default:
		return false
	}
}

// A moment is when in a run the logins are brought in step.
type moment int

const (
	atStart moment = iota
	meanwhile
	// atLastEnd is the end of a run beside which no other one uses the state folder.
	atLastEnd
)

// syncLogins brings each login in step. The caller holds the lock.
func (s *State) syncLogins(when moment) error {
	record := readRecord[string](s.recordPath("logins"))
	var errs []error
	for _, l := range s.agent.logins {
		if s.loginFiles[l.name] == "" {
			continue
		}
		if err := s.syncLogin(l, when, record.now); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.hostPath(l.name), err))
		}
	}
	return errors.Join(append(errs, record.save())...)
}

// syncLogin gives the agent the host's login if that has changed, and else the host the agent's. agreed has, for each
// file, the digest of the host's login when the two were last in step. A logout inside does not reach the host.
func (s *State) syncLogin(l login, when moment, agreed map[string]string) error {
	hostFile := s.loginFiles[l.name]
	if !l.mayBeIn(hostFile) && !l.mayBeIn(s.ownPath(l.name)) {
		agreed[l.name] = digest(leaves{})
		return nil
	}
	host, err := readDocument(l.name, hostFile)
	if err != nil {
		return err
	}
	own, err := readDocument(l.name, s.ownPath(l.name))
	if err != nil && when != atStart {
		return nil // The agent may be writing the file. If it is broken, the next start replaces it.
	}
	if err != nil {
		own = document{}
	}
	hostLogin := l.in(host)
	ownLogin := l.in(own)

	wanted := ownLogin
	isLoggedOut := len(ownLogin) == 0 || l.hasToken(hostLogin) && !l.hasToken(ownLogin)
	switch {
	case digest(hostLogin) != agreed[l.name] || when == atStart && isLoggedOut:
		wanted = hostLogin
	case l.hasToken(ownLogin) && digest(l.carried(ownLogin)) != digest(l.carried(hostLogin)):
		host.replace(l.carried(hostLogin), l.carried(ownLogin))
		if err := s.saveLogin(hostFile, host, l.carried(ownLogin)); err != nil {
			return err
		}
		hostLogin = l.in(host)
	}
	if when == atLastEnd && l.hasToken(wanted) {
		wanted = nil // The host has it, and no copy should outlive a logout there.
	}
	if len(wanted)+len(ownLogin) > 0 && digest(wanted) != digest(ownLogin) {
		own.replace(ownLogin, wanted)
		if err := s.writeOwn(l.name, own); err != nil {
			return err
		}
	}
	agreed[l.name] = digest(hostLogin)
	return nil
}

// saveLogin replaces the host's file with doc, in which the values of carried are the command's.
func (s *State) saveLogin(hostFile string, doc document, carried leaves) error {
	for _, value := range carried {
		if !isPlain(value) {
			return errNoLogin
		}
	}
	data, err := doc.encode(hostFile)
	if err != nil {
		return err
	}
	folder := filepath.Dir(hostFile)
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return err
	}
	root, err := nolink.OpenRoot(folder)
	if errors.Is(err, fs.ErrPermission) && !s.project.InAnyProject(hostFile) {
		root, err = os.OpenRoot(folder) // A folder on the way, such as /home, cannot be listed.
	}
	if err != nil {
		return err
	}
	defer root.Close()
	return replaceFile(root, filepath.Base(hostFile), bytes.NewReader(data))
}

// loginStamps changes whenever a file with a login does.
func (s *State) loginStamps() string {
	var stamps strings.Builder
	for _, l := range s.agent.logins {
		fmt.Fprintln(&stamps, stamp(s.loginFiles[l.name]), stamp(s.ownPath(l.name)))
	}
	return stamps.String()
}
