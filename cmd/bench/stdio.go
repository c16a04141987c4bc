package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A session is a stdio server, spoken to with as little work as can be, so that the server is what is timed.
type session struct {
	*rig
	cmd            *exec.Cmd
	in             io.WriteCloser
	out            *bufio.Reader
	id             int
	line, verified []byte
}

func (r *rig) connect(cmd *exec.Cmd) *session {
	s := &session{rig: r, cmd: cmd}
	s.in, _ = cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	s.out = bufio.NewReaderSize(out, 64<<10)
	r.must(cmd.Start())
	s.send("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	s.receive()
	fmt.Fprintln(s.in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return s
}

func (s *session) close() {
	s.must(s.in.Close())
	s.must(s.cmd.Wait())
}

func (s *session) send(method, params string) {
	s.id++
	fmt.Fprintf(s.in, `{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}`+"\n", s.id, method, params)
}

func (s *session) receive() []byte {
	for s.line = s.line[:0]; ; {
		part, err := s.out.ReadSlice('\n')
		if s.line = append(s.line, part...); !errors.Is(err, bufio.ErrBufferFull) {
			s.must(err)
			return s.line
		}
	}
}

// verify decodes a reply, unless it is byte for byte one that was decoded before.
func (s *session) verify(line []byte, want string) {
	_, result, _ := bytes.Cut(line, []byte(`"result":`))
	if len(result) > 0 && bytes.Equal(result, s.verified) {
		return
	}
	var reply struct {
		Result struct {
			Content []struct{ Text string }
			IsError bool
		}
	}
	if json.Unmarshal(line, &reply) != nil || reply.Result.IsError || len(reply.Result.Content) != 1 || !strings.HasSuffix(reply.Result.Content[0].Text, want) {
		s.Fatalf("a wrong reply: %.300s", line)
	}
	s.verified = bytes.Clone(result)
}

func (s *session) tool(params, want string) contender {
	return func() func() {
		s.send("tools/call", params)
		line := s.receive()
		return func() { s.verify(line, want) }
	}
}

func callParams(path, more string) string {
	return `{"name":"proxy_http","arguments":{"preset":"api","path":"` + path + `"` + more + `}}`
}

// perSecond keeps 16 calls in flight.
func (s *session) perSecond(params, want string) float64 {
	const inFlight, total = 16, 4000
	started := time.Now()
	for i := range total + inFlight {
		if i >= inFlight {
			s.verify(s.receive(), want)
		}
		if i < total {
			s.send("tools/call", params)
		}
	}
	return total / time.Since(started).Seconds()
}

func (s *session) residentMiB() float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	kib, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmRSS:\s*(\d*)|$`).FindSubmatch(status)[1]), 64)
	return kib / 1024
}

var sizes = []struct {
	name         string
	bytes, calls int
}{{"1 KiB", 1 << 10, 1000}, {"100 KiB", 100 << 10, 100}, {"1 MiB", 1 << 20, 20}}

func (r *rig) stdio(store string, u user) {
	plainCommand := func() *exec.Cmd { return exec.Command(filepath.Join(r.dir, "bin", "passthrough"), r.api.URL) }
	wardenCommand := func() *exec.Cmd { return u.warden("mcp") }
	plain, warden := r.connect(plainCommand()), r.connect(wardenCommand())
	defer plain.close()
	defer warden.close()
	time.Sleep(200 * time.Millisecond)
	idle := []float64{plain.residentMiB(), warden.residentMiB()}
	compare := func(name string, direct any, m []float64) { r.row(name, direct, m[0], m[1], m[1]/m[0]) }

	r.row("stdio, "+store, "direct", "pass-through", "warden", "ratio")
	for _, size := range sizes {
		path, want := fmt.Sprint("/", size.bytes), string(r.body(size.bytes))
		m := r.inTurns(
			timed(size.calls, plain.tool(callParams(path+"/open", ""), want)),
			timed(size.calls, warden.tool(callParams(path, ""), want)),
			timed(size.calls, r.get(http.DefaultClient, r.api.URL+path+"/open", size.bytes)))
		compare(size.name+", ms", m[2], m)
	}
	want := string(r.body(1024))
	compare("calls a second, 16 in flight", "", r.inTurns(
		func() float64 { return plain.perSecond(callParams("/1024/open", ""), want) },
		func() float64 { return warden.perSecond(callParams("/1024", ""), want) }))
	loaded := []float64{plain.residentMiB(), warden.residentMiB()}
	start := func(command func() *exec.Cmd) func() float64 {
		return timed(15, func() func() { return r.connect(command()).close })
	}
	compare("start to first reply, ms", "", r.inTurns(start(plainCommand), start(wardenCommand)))
	compare("memory idle, MiB", "", idle)
	compare("memory after load, MiB", "", loaded)
}
