package proxy

import (
	"io"
	"net"
	"testing"
)

// A hungUp peer has sent its last words, which are read only after a write to it has failed.
type hungUp struct {
	net.Conn
	failed chan struct{}
}

func (c hungUp) Write([]byte) (int, error) {
	close(c.failed)
	return 0, io.ErrClosedPipe
}

func TestWhatAPeerSaidBeforeItHungUpArrives(t *testing.T) {
	program, near := net.Pipe()
	server, far := net.Pipe()
	failed := make(chan struct{})
	go Splice(near, hungUp{Conn: far, failed: failed})
	go func() {
		<-failed
		_, _ = io.WriteString(server, "too large") // The reader sees a failure.
		_ = server.Close()
	}()
	if _, err := io.WriteString(program, "upload"); err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(program); string(got) != "too large" {
		t.Errorf("the program got %q", got)
	}
}
