package approval

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Command asks about one request through the user's own program, which reads it as JSON.
type Command struct {
	Args []string
	// WholeBody is the request's. Ask lets go of it before the program starts.
	WholeBody []byte
}

func (*Command) String() string { return "command" }

// UserProgram returns a command for a program that the user has confirmed. It
// runs in a system folder, since an interpreter loads code from the one it is in.
func UserProgram(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...) //nolint:gosec // it is confirmed policy
	cmd.Dir, cmd.WaitDelay = systemFolder(), time.Second
	stopAsGroup(cmd)
	return cmd
}

// Ask takes exit status 0 for yes and 1 for no.
func (c *Command) Ask(ctx context.Context, r Question) (Answer, error) {
	input, err := c.input(&r)
	if err != nil {
		return NoAnswer, fmt.Errorf("approval.command cannot be given the request: %w", err)
	}
	defer input.Close()
	cmd := UserProgram(ctx, c.Args)
	cmd.Stdin = input
	err = cmd.Run()
	if err == nil {
		return ApproveWindow, nil
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return Deny, nil
	}
	return NoAnswer, fmt.Errorf("approval.command gave no answer: %w", err)
}

// input returns r as the program reads it. A program may read late or never, so a
// body that is too large for the request to keep goes to a file, and leaves memory.
func (c *Command) input(r *Question) (io.ReadCloser, error) {
	body := c.WholeBody
	c.WholeBody = nil
	if !r.BodyIsCut() {
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(writeRequest(writer, *r, r.Body)) }()
		return reader, nil
	}
	file, err := newScratchFile(r.dir)
	if err != nil {
		return nil, err
	}
	err = writeRequest(file, *r, body)
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// A scratchFile is gone once it is closed.
type scratchFile struct{ *os.File }

func newScratchFile(dir string) (scratchFile, error) {
	file, err := os.CreateTemp(dir, "request-")
	if err != nil {
		return scratchFile{}, err
	}
	// With no name, it does not outlast a crash either. Windows refuses this while the file is open.
	_ = os.Remove(file.Name())
	return scratchFile{file}, nil
}

func (f scratchFile) Close() error {
	defer os.Remove(f.Name()) //nolint:errcheck // only on Windows is it still there
	return f.File.Close()
}

// writeRequest writes r as a line of JSON with body as its body, which it encodes a piece at a time.
func writeRequest[Text string | []byte](w io.Writer, r Question, body Text) error {
	r.Body = ""
	var line bytes.Buffer
	if err := send(&line, r); err != nil {
		return err
	}
	// A quote inside a string is escaped, so this can only be the key.
	const bodyKey = `,"body":"`
	if _, err := w.Write(line.Next(bytes.Index(line.Bytes(), []byte(bodyKey)) + len(bodyKey))); err != nil {
		return err
	}
	var quoted []byte
	for len(body) > 0 {
		size := pieceSize(body)
		quoted, _ = jsontext.AppendQuote(quoted[:0], body[:size]) // it replaces bytes that are not UTF-8
		if _, err := w.Write(quoted[1 : len(quoted)-1]); err != nil {
			return err
		}
		body = body[size:]
	}
	_, err := line.WriteTo(w)
	return err
}

// pieceSize returns how much of text to encode next, without splitting a character.
func pieceSize[Text string | []byte](text Text) int {
	const most = 16 << 10
	if len(text) <= most {
		return len(text)
	}
	for size := most; size > most-utf8.UTFMax; size-- {
		if utf8.RuneStart(text[size]) {
			return size
		}
	}
	return most
}
