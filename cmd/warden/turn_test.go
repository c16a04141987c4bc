//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// An SDK sends the parts of a large file at once, and takes a refusal of any as final.
func TestAProgramsUploadsWaitForAPersonAndHoldUpNoOther(t *testing.T) {
	w := newWorld(t)
	w.api = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(rw, size)
	}))
	t.Cleanup(w.api.Close)
	w.preset("asks", "prompt", "--base-url", w.api.URL+"/part")
	w.preset("api", "auto", "--base-url", w.api.URL+"/free")
	w.approveBy("until test -e yes; do sleep 0.1; done")
	p := w.program("")
	const size = 9 << 20 // Five of these fill the room for large requests.
	body := `"` + strings.Repeat("x", size-2) + `"`
	upload := func(path string) string {
		return p.send("POST "+path, strings.NewReader(body), "Content-Type: application/json").body
	}
	arrivedWhole := fmt.Sprintf("^%d$", size)

	parts := make(chan string, 6)
	for i := range cap(parts) {
		go func() { parts <- upload(fmt.Sprint("/part/", i)) }()
	}
	eventually(t, "the questions", func() bool { return strings.Count(w.ok("pending", "--json"), "\n") >= 3 })
	expect(t, upload("/free/a"), arrivedWhole)
	w.write("yes", "")
	for range cap(parts) {
		expect(t, <-parts, arrivedWhole)
	}
}
