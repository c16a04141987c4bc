package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A session is a stdio server, spoken to with as little work as can be, so that the server is what is timed.
type session struct {
	*rig
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	lastID int
	// line is the buffer that receive fills.
	line []byte
	// verifiedResult is the last result that was decoded, and verifiedWant is what it was found to end with.
	verifiedResult []byte
	verifiedWant   string
}

// startPiped starts cmd, and returns its stdin and stdout.
func (r *rig) startPiped(cmd *exec.Cmd) (io.WriteCloser, *bufio.Reader) {
	in, err := cmd.StdinPipe()
	r.must(err)
	out, err := cmd.StdoutPipe()
	r.must(err)
	r.must(cmd.Start())
	return in, bufio.NewReaderSize(out, 64<<10)
}

// connect starts a server, and shakes hands with it.
func (r *rig) connect(cmd *exec.Cmd) *session {
	s := &session{rig: r, cmd: cmd}
	s.in, s.out = r.startPiped(cmd)
	const hello = `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`
	s.send("initialize", hello)
	s.receive()
	fmt.Fprintln(s.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return s
}

func (s *session) close() {
	s.must(s.in.Close())
	s.must(s.cmd.Wait())
}

func (s *session) send(method, params string) {
	s.lastID++
	fmt.Fprintf(s.in, `{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}`+"\n", s.lastID, method, params)
}

// receive returns the next line, which lasts until it is called again.
func (s *session) receive() []byte {
	s.line = s.line[:0]
	for {
		part, err := s.out.ReadSlice('\n')
		s.line = append(s.line, part...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			s.must(err)
			return s.line
		}
	}
}

// verify checks that a reply's text ends with want. It does not decode the same result twice in a row.
func (s *session) verify(line []byte, want string) {
	_, result, hasResult := bytes.Cut(line, []byte(`"result":`))
	if hasResult && want == s.verifiedWant && bytes.Equal(result, s.verifiedResult) {
		return
	}
	text, ok := resultText(line)
	if !ok || !strings.HasSuffix(text, want) {
		s.Fatalf("a wrong reply: %.300s", line)
	}
	s.verifiedResult = bytes.Clone(result)
	s.verifiedWant = want
}

// resultText returns the one text block of a call that succeeded.
func resultText(line []byte) (text string, ok bool) {
	var reply struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	err := json.Unmarshal(line, &reply)
	if err != nil || reply.Result.IsError || len(reply.Result.Content) != 1 {
		return "", false
	}
	return reply.Result.Content[0].Text, true
}

// getParams returns the params of a GET through a preset, with further members of the arguments.
func getParams(preset, path string, more ...string) string {
	members := append([]string{fmt.Sprintf(`"preset":%q,"path":%q`, preset, path)}, more...)
	return `{"name":"proxy_http","arguments":{` + strings.Join(members, ",") + `}}`
}

// call makes one call, whose text must end with want.
func (s *session) call(params, want string) contender {
	return func() func() {
		s.send("tools/call", params)
		line := s.receive()
		return func() { s.verify(line, want) }
	}
}

const callsInFlight = 16

// callsPerSecond keeps callsInFlight going, by sending a call for each reply.
func (s *session) callsPerSecond(params, want string) measure {
	const total = 4000
	return func() float64 {
		started := time.Now()
		for i := range total + callsInFlight {
			if i >= callsInFlight {
				s.verify(s.receive(), want)
			}
			if i < total {
				s.send("tools/call", params)
			}
		}
		return total / time.Since(started).Seconds()
	}
}

var residentLine = regexp.MustCompile(`VmRSS:\s*(\d+) kB`)

// residentMiB returns the server's memory, or 0 on a system that has no /proc.
func (s *session) residentMiB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	match := residentLine.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, err := strconv.ParseFloat(string(match[1]), 64)
	s.must(err)
	return kib / 1024
}
