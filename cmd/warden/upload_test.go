//go:build linux

package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestLargeFormsAndLinesAreCheckedAsTheyStream(t *testing.T) {
	w := newWorld(t)
	var begun, finished atomic.Int32
	w.api = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		begun.Add(1)
		body, err := io.ReadAll(r.Body)
		if strings.Contains(string(body), "_method") {
			t.Error("a refused field reached the upstream")
		}
		if err == nil {
			finished.Add(1)
			fmt.Fprintf(rw, "%x", sha256.Sum256(body))
		}
	}))
	defer w.api.Close()
	w.preset("api", "auto")
	p := w.program("")

	const form, lines = "Content-Type: multipart/form-data; boundary=b0undary", "Content-Type: application/x-ndjson"
	part := func(name, content string) string {
		return "--b0undary\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + content + "\r\n"
	}
	const end = "--b0undary--\r\n"
	audio := part("file", noise(11<<20))
	rows := strings.Repeat(`{"text":"`+strings.Repeat("x", 2000)+"\"}\n", 6000)
	for _, c := range []struct{ header, body, refusal string }{
		{form, part("model", "m") + audio + part("language", "en") + end, ""},
		{lines, rows + `{"last":"has no line end"}`, ""},
		{form, audio + part("_method", "DELETE") + end, "overrides the method.*cut off"},
		{form, audio + end + part("_method", "DELETE"), "goes on after its closing boundary"},
		{form, audio, "not a multipart body"},
		{lines, rows + `{"_method":"DELETE"}`, "overrides the method"},
		{lines, rows + "{\n\"_method\":\"DELETE\"}", "not one JSON value"},
	} {
		// The first has a length, and the second comes in chunks.
		for _, body := range []io.Reader{strings.NewReader(c.body), io.MultiReader(strings.NewReader(c.body))} {
			got := p.send("POST /upload", body, c.header)
			if c.refusal == "" {
				expect(t, got.body, fmt.Sprintf("^%x$", sha256.Sum256([]byte(c.body))))
			} else {
				expect(t, got.String(), "^403 ", c.refusal)
			}
		}
	}
	before := begun.Load()
	expect(t, p.send("POST /upload", strings.NewReader(part("_method", "DELETE")+audio+end), form).body, "overrides the method")
	if finished.Load() != 4 || begun.Load() != before {
		t.Errorf("%d uploads were finished, and %d more begun", finished.Load(), begun.Load()-before)
	}
}

func TestAnEarlyAnswerToAnUploadIsNeverLost(t *testing.T) {
	w := newWorld(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 7\r\nConnection: close\r\n\r\ntoo big")
			_ = conn.Close()
		}
	}()
	upstream := "http://" + listener.Addr().String()
	w.preset("api", "auto", "--base-url", upstream)
	p, s := w.program(""), w.serve()
	body := make([]byte, 20<<20)
	for range 10 {
		head := fmt.Sprintf("POST %s/a HTTP/1.1\r\nContent-Type: application/zip\r\nContent-Length: %d", upstream, len(body))
		expect(t, p.raw(head, body), "^HTTP/1.1 413", "too big$")
	}
	expect(t, s.call("api POST /a", `"body":"`+strings.Repeat("x", 5<<20)+`"`), "^ERROR HTTP 413")
	curl := "head -c 20M /dev/zero >big; for i in 1 2 3 4 5; do curl -sS -H 'Content-Type: application/zip' --data-binary @big " + upstream + "/a; done"
	expect(t, w.sh("", curl), "^(too big){5}\nexit status 0")
	expect(t, p.raw("POST "+upstream+"/admin HTTP/1.1\r\nContent-Length: 20971520", body), "^HTTP/1.1 403")
}

func TestALargeUploadIsWithdrawnWhenItsProgramLeaves(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "prompt")
	w.approveBy("touch asked; until [ -e yes ]; do sleep 0.05; done")
	cmd := w.inProject("--no-sandbox", "head -c 30M /dev/zero >big; "+
		"curl -s -H 'Content-Type: application/zip' --data-binary @big "+w.api.URL+"/left & "+
		"until [ -e "+w.home+"/asked ]; do sleep 0.05; done; kill $!; read")
	_, _ = cmd.StdinPipe()
	keychaintest.Start(t, cmd)
	eventually(t, "the refusal", func() bool { return strings.Contains(w.ok("audit"), "/left") })
	w.write("yes", "")
	w.awaitPending(0)
	w.expectSent(0)
	entries, err := os.ReadDir(w.home)
	expect(t, fmt.Sprint(entries, err), "!upload")
}
