//go:build linux

package main

import (
	"bufio"
	"bytes"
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

const (
	formType  = "Content-Type: multipart/form-data; boundary=b0undary"
	linesType = "Content-Type: application/x-ndjson"
	formEnd   = "--b0undary--\r\n"
)

func formPart(name, content string) string {
	return "--b0undary\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + content + "\r\n"
}

// uploadCounts is what an API has seen of uploads.
type uploadCounts struct{ begun, finished atomic.Int32 }

// withUploadAPI replaces the API with one that answers a whole body with its digest.
func (w *world) withUploadAPI() *uploadCounts {
	counts := &uploadCounts{}
	w.api = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		counts.begun.Add(1)
		body, err := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte("_method")) {
			w.Error("a refused field reached the upstream")
		}
		if err == nil {
			counts.finished.Add(1)
			fmt.Fprintf(rw, "%x", sha256.Sum256(body))
		}
	}))
	w.Cleanup(w.api.Close)
	return counts
}

func TestLargeFormsAndLinesAreCheckedAsTheyStream(t *testing.T) {
	w := newWorld(t)
	uploads := w.withUploadAPI()
	w.preset("api", "auto")
	p := w.program("")

	audio := formPart("file", noise(11<<20))
	override := formPart("_method", "DELETE")
	rows := strings.Repeat(`{"text":"`+strings.Repeat("x", 2000)+"\"}\n", 6000)
	for _, c := range []struct{ header, body, refusal string }{
		{formType, formPart("model", "m") + audio + formPart("language", "en") + formEnd, ""},
		{linesType, rows + `{"last":"has no line end"}`, ""},
		{formType, audio + override + formEnd, "overrides the method.*cut off"},
		{formType, audio + formEnd + override, "goes on after its closing boundary"},
		{linesType, rows + `{"_method":"DELETE"}`, "overrides the method"},
		{linesType, rows + "{\n\"_method\":\"DELETE\"}", "not one JSON value"},
	} {
		withLength := strings.NewReader(c.body)
		inChunks := io.MultiReader(strings.NewReader(c.body))
		for _, body := range []io.Reader{withLength, inChunks} {
			got := p.send("POST /upload", body, c.header)
			if c.refusal == "" {
				expect(t, got.body, fmt.Sprintf("^%x$", sha256.Sum256([]byte(c.body))))
			} else {
				expect(t, got.String(), "^403 ", c.refusal)
			}
		}
	}
	if finished := uploads.finished.Load(); finished != 4 {
		t.Errorf("%d uploads were finished", finished)
	}

	before := uploads.begun.Load()
	expect(t, p.send("POST /upload", strings.NewReader(override+audio+formEnd), formType).body, "overrides the method")
	if uploads.begun.Load() != before {
		t.Error("an upload was begun although its first field is refused")
	}
}

func TestAFormThatIsCutShortIsNeverSentWhole(t *testing.T) {
	w := newWorld(t)
	uploads := w.withUploadAPI()
	w.preset("api", "auto")
	p := w.program("")
	held := formPart("file", "short")
	streamed := formPart("file", noise(11<<20))
	for _, start := range []string{held, streamed} {
		for _, end := range []string{
			"",
			"--b0undary",
			"--b0undary\r\n",
			"--b0undary\r\nContent-Disposition: form-data; name=\"_method\"",
			"--b0undary\r\nContent-Disposition: form-data; name=\"_method\"\r\n",
		} {
			got := p.send("POST /upload", strings.NewReader(start+end), formType)
			expect(t, fmt.Sprintf("%q: %s", end, got), ": 403 ", "not a multipart body")
		}
	}
	if finished := uploads.finished.Load(); finished != 0 {
		t.Errorf("%d uploads were finished", finished)
	}
}

// answerEarly starts a server that answers as soon as it has a request's head, and returns its URL. It reads no body.
// It then hangs up, or else keeps the connection open to the end of the test.
func answerEarly(t *testing.T, reply string, hangsUp bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			_, _ = http.ReadRequest(bufio.NewReader(conn))
			_, _ = io.WriteString(conn, reply)
			if hangsUp {
				_ = conn.Close()
			}
		}
	}()
	return "http://" + listener.Addr().String()
}

func zipUpload(address string, size int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nContent-Type: application/zip\r\nContent-Length: %d", address, size)
}

func TestAnEarlyAnswerToAnUploadIsNeverLost(t *testing.T) {
	w := newWorld(t)
	upstream := answerEarly(t, "HTTP/1.1 413 Too Large\r\nContent-Length: 7\r\nConnection: close\r\n\r\ntoo big", true)
	w.preset("api", "auto", "--base-url", upstream)
	p := w.program("")
	body := make([]byte, 20<<20)
	for range 10 {
		expect(t, p.raw(zipUpload(upstream+"/a", len(body)), body), "^HTTP/1.1 413", "too big$")
	}
	expect(t, w.serve().call("api POST /a", `"body":"`+strings.Repeat("x", 5<<20)+`"`), "^ERROR HTTP 413")
	curl := "curl -sS -H 'Content-Type: application/zip' --data-binary @big " + upstream + "/a"
	script := "head -c 20M /dev/zero >big; for i in 1 2 3 4 5; do " + curl + "; done"
	expect(t, w.sh("", script), "^(too big){5}\nexit status 0")
	expect(t, p.raw(zipUpload(upstream+"/admin", len(body)), body), "^HTTP/1.1 403")
}

const earlySuccess = "answered before the upload had ended"

func TestAnEarlySuccessDoesNotHideAnUnfinishedUpload(t *testing.T) {
	for name, reply := range map[string]string{
		"no body": "HTTP/1.1 204 No Content\r\n\r\n",
		"a body":  "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			upstream := answerEarly(t, reply, false)
			w.preset("api", "auto", "--base-url", upstream)
			body := make([]byte, 20<<20)
			expect(t, w.program("").raw(zipUpload(upstream+"/a", len(body)), body), "^HTTP/1.1 502", earlySuccess)
			// A tool's body is held whole, but is still more than the sockets take.
			text := strings.Repeat("x", 10<<20)
			expect(t, w.serve().call("api POST /a", `"body":"`+text+`"`), "^ERROR", earlySuccess)
		})
	}
}

func TestAnEarlySuccessThatHasBegunIsCutOff(t *testing.T) {
	w := newWorld(t)
	const size = 400_000
	reply := fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", size, strings.Repeat("x", size))
	upstream := answerEarly(t, reply, false)
	w.preset("api", "auto", "--base-url", upstream)
	curl := "curl -s -o /dev/null -H 'Content-Type: application/zip' -H Expect: --data-binary @big " + upstream + "/a"
	expect(t, w.sh("", "head -c 20M /dev/zero >big; "+curl), "exit status [1-9]")
	expect(t, w.ok("audit", "--json"), earlySuccess)
}

func TestAReplyMayBeginBeforeTheUploadHasEnded(t *testing.T) {
	w := newWorld(t)
	w.api = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(rw)
		_ = control.EnableFullDuplex()
		_ = control.Flush()
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(rw, size)
	}))
	defer w.api.Close()
	w.preset("api", "auto")
	got := w.program("").send("POST /a", bytes.NewReader(make([]byte, 20<<20)), "Content-Type: application/zip")
	expect(t, fmt.Sprint(got.body, " ", got.cut), "^20971520 false$")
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
