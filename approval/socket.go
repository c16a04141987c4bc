package approval

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A desk listens on desk-*.sock for queries and answers. An inbox listens on
// inbox-*.sock only to show that it is open.
const (
	deskKind  = "desk"
	inboxKind = "inbox"

	socketPatience = 2 * time.Second
)

// SocketDir returns the folder for the sockets of the home at realPath. It
// depends on no variable, since servers and the inbox have different environments.
func SocketDir(realPath string) string {
	const longestPath = 100 // a socket's path holds 104 bytes on macOS
	if dir := filepath.Join(realPath, "run"); len(dir)+len("/inbox-12345678.sock") <= longestPath {
		return dir
	}
	sum := sha256.Sum256([]byte(realPath))
	return filepath.Join(SharedTemp(), fmt.Sprintf("warden-%x", sum[:8]))
}

// CheckSocketDir says whether dir is fit to hold sockets.
func CheckSocketDir(dir string) error {
	info, err := os.Lstat(dir)
	if err == nil && (!info.IsDir() || !isPrivate(info)) {
		err = fmt.Errorf("%s must be a folder of yours with mode 0700, since approvals pass through it", dir)
	}
	return err
}

func listen(dir, kind string, serve func(net.Conn)) (net.Listener, error) {
	if err := cmp.Or(os.MkdirAll(dir, 0o700), CheckSocketDir(dir)); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, kind+"-"+strings.ToLower(rand.Text()[:8])+".sock"))
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				if conn.SetDeadline(time.Now().Add(socketPatience)) == nil {
					serve(conn)
				}
			}()
		}
	}()
	return listener, nil
}

func sockets(dir, kind string) []string {
	if CheckSocketDir(dir) != nil {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), kind+"-") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// dial also clears away the socket of a process that was killed.
func dial(path string) (net.Conn, error) {
	conn, err := net.DialTimeout("unix", path, socketPatience)
	if info, statErr := os.Lstat(path); errors.Is(err, syscall.ECONNREFUSED) && statErr == nil && time.Since(info.ModTime()) > socketPatience {
		_ = os.Remove(path)
	}
	return conn, err
}

func inboxIsOpen(dir string) bool {
	for _, path := range sockets(dir, inboxKind) {
		if conn, err := dial(path); err == nil {
			_ = conn.Close()
			return true
		}
	}
	return false
}

// A query asks a desk for its state, with the body of the request called ID, or answers that request.
type query struct {
	ID     string `json:"id,omitempty"`
	Answer Answer `json:"answer,omitempty"`
	Via    string `json:"via,omitempty"`
}

type reply struct {
	Questions []questionFields `json:"questions"`
	Windows   []Window         `json:"windows"`
	Answered  bool             `json:"answered"`
}

func send(w io.Writer, message any) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), message)
}

func receive(r io.Reader, message any) error {
	return json.UnmarshalDecode(jsontext.NewDecoder(r), message)
}

// listen opens the desk's socket, again if it was deleted. It needs d.mu.
func (d *Desk) listen() {
	if d.listener != nil {
		if _, err := os.Lstat(d.listener.Addr().String()); err == nil {
			return
		}
		_ = d.listener.Close()
	}
	var err error
	if d.listener, err = listen(d.Dir, deskKind, d.serve); err != nil {
		d.Warn(fmt.Errorf("the inbox cannot reach this server: %w", err))
	}
}

func (d *Desk) serve(conn net.Conn) {
	var q query
	if receive(io.LimitReader(conn, 1<<10), &q) != nil {
		return
	}
	if q.Answer != NoAnswer {
		_ = send(conn, reply{Answered: d.answer(q.ID, q.Answer, q.Via) == nil})
	} else {
		_ = send(conn, d.state(q.ID))
	}
}

func (d *Desk) state(withBody string) (state reply) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.expire()
	for _, t := range d.tickets {
		if t.answer != NoAnswer {
			continue
		}
		r := t.Question
		if r.ID != withBody {
			r.Body = ""
		}
		state.Questions = append(state.Questions, questionFields(r))
	}
	for _, w := range d.windows {
		shown := w.Window
		shown.SecondsLeft = w.span.left(d.Now()).Seconds()
		state.Windows = append(state.Windows, shown)
	}
	return state
}
