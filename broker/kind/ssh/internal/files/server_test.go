package files

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/pkg/sftp"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// quietProgram has every request admitted, and none run.
func quietProgram(input io.Reader, output io.Writer, open *OpenCount) Program {
	return Program{
		Reader: input, Writer: output, Open: open,
		Do:     func(context.Context, *Request) *preset.Refusal { return nil },
		Reject: func(kind.Action, *preset.Refusal) {},
		Tell:   func(*preset.Refusal) {},
	}
}

func TestAClientThatAsksForNoLimitsLosesNoRequest(t *testing.T) {
	near, far := net.Pipe()
	defer near.Close()
	go func() { _ = Serve(t.Context(), quietProgram(far, far, nil)) }()
	client, err := sftp.NewClientPipe(near, near)
	if err != nil {
		t.Fatal(err)
	}
	if err := client.Symlink("/a", "/b"); err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("the first request got %v", err)
	}
}

func TestABadOpeningIsRefused(t *testing.T) {
	for _, opening := range []string{"\xff\xff\xff\xff", "\x00\x00\x00\x00", "\x00\x00\x00\x01\x03", "\x00\x00"} {
		if Serve(t.Context(), quietProgram(strings.NewReader(opening), io.Discard, nil)) == nil {
			t.Errorf("%q was not refused", opening)
		}
	}
}

func TestOpenFilesAreBoundedInASessionAndInARun(t *testing.T) {
	var inRun OpenCount
	fill := func() *server {
		s := &server{program: quietProgram(nil, nil, &inRun)}
		for range 2 * maxOpenInSession {
			_ = s.takeRoom(verbGet, "/f") // The count says how many succeeded.
		}
		return s
	}
	first := fill()
	for range maxOpenInRun {
		fill()
	}
	if first.open != maxOpenInSession || inRun.count.Load() != maxOpenInRun {
		t.Fatalf("a session has %d open, and the run %d", first.open, inRun.count.Load())
	}
	first.freeRoom()
	if late := fill(); late.open != 1 {
		t.Errorf("a later session has %d open", late.open)
	}
}
