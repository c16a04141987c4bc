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

// Command asks one question through the user's own program, which reads it as JSON.
type Command struct {
	Args []string
	// WholeBody is the WholeBody of the question. Ask lets go of it before the program starts.
	WholeBody []byte
}

func (*Command) String() string { return "command" }

// UserProgram returns a command for a program that the user has confirmed. It runs in a system
// folder, since an interpreter loads code from its working folder, where an agent might write.
func UserProgram(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...) //nolint:gosec // The user has confirmed the arguments.
	cmd.Dir = systemFolder()
	cmd.WaitDelay = time.Second
	stopAsGroup(cmd)
	return cmd
}

// Ask takes exit status 0 for yes, with a window if q offers one, and 1 for no. Any other end is an error.
func (c *Command) Ask(ctx context.Context, q Question) (Answer, error) {
	input, err := c.input(&q)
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

// input returns q as the program reads it. A program may read late or never, so a
// body that is too large for the question to keep goes to a file, and leaves memory.
func (c *Command) input(q *Question) (io.ReadCloser, error) {
	wholeBody := c.WholeBody
	c.WholeBody = nil
	if q.BodyIsCut() {
		return inputFile(q, wholeBody)
	}
	reader, writer := io.Pipe()
	go func() {
		err := writeQuestion(writer, *q, q.Body)
		writer.CloseWithError(err)
	}()
	return reader, nil
}

func inputFile(q *Question, body []byte) (io.ReadCloser, error) {
	file, err := newScratchFile(q.dir)
	if err != nil {
		return nil, err
	}
	if err := writeQuestion(file, *q, body); err != nil {
		_ = file.Close()
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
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
	// With no name, the file does not outlast a crash either. Windows refuses this while the file is open.
	_ = os.Remove(file.Name())
	return scratchFile{file}, nil
}

func (f scratchFile) Close() error {
	err := f.File.Close()
	_ = os.Remove(f.Name()) // Only on Windows is it still there.
	return err
}

// writeQuestion writes q as a line of JSON, with body as its body.
// It encodes the body a piece at a time, so that a large one is never copied whole.
func writeQuestion[Text string | []byte](w io.Writer, q Question, body Text) error {
	q.Body = ""
	var line bytes.Buffer
	if err := writeJSON(&line, q); err != nil {
		return err
	}
	// A quote inside a string is escaped, so an agent's text cannot pass for this key.
	const bodyKey = `,"body":"`
	bodyStart := bytes.Index(line.Bytes(), []byte(bodyKey)) + len(bodyKey)
	if _, err := w.Write(line.Next(bodyStart)); err != nil {
		return err
	}
	var quoted []byte
	for len(body) > 0 {
		size := pieceSize(body)
		// The only error says that bytes which are not UTF-8 were replaced.
		quoted, _ = jsontext.AppendQuote(quoted[:0], body[:size])
		withoutQuotes := quoted[1 : len(quoted)-1]
		if _, err := w.Write(withoutQuotes); err != nil {
			return err
		}
		body = body[size:]
	}
	_, err := line.WriteTo(w)
	return err
}

// pieceSize returns how much of text to encode next, without splitting a character.
func pieceSize[Text string | []byte](text Text) int {
	const maxSize = 16 << 10
	if len(text) <= maxSize {
		return len(text)
	}
	for size := maxSize; size > maxSize-utf8.UTFMax; size-- {
		if utf8.RuneStart(text[size]) {
			return size
		}
	}
	return maxSize
}
