//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// expectRange fails unless got is the bytes of whole from first to last.
func expectRange(t *testing.T, got received, whole string, first, last int) {
	t.Helper()
	contentRange := fmt.Sprintf("bytes %d-%d/%d", first, last, len(whole))
	if got.StatusCode != http.StatusPartialContent || got.Header.Get("Content-Range") != contentRange {
		t.Fatalf("want %s, got %.300s", contentRange, got)
	}
	if got.body != whole[first:last+1] || got.cut {
		t.Fatalf("%s is %.100q", contentRange, got.body)
	}
}

func TestRangesAreSlicesOfTheScrubbedWhole(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("hiding", "auto", "--hidden-fields", "client_secret")
	w.preset("streaming", "auto", "--hidden-fields", "client_secret", "--max-download-bytes", "1000")
	const field = "\n" + `{"client_secret":"0123456789ab"}` + "\n"
	content := noise(200_000) + token + field + noise(200_000)
	total := len(content)
	w.routes.Handle("/file", file(content))
	ranges := map[string][2]int{
		"0-0":      {0, 0},
		"100000-":  {100_000, total - 1},
		"-10":      {total - 10, total - 1},
		"5-999999": {5, total - 1},
	}
	for at := 199_995; at < 200_060; at += 5 {
		ranges[fmt.Sprint(at, "-", at+4)] = [2]int{at, at + 4}
	}

	for _, name := range []string{"api", "hiding", "streaming"} {
		p := w.program("--preset " + name)
		want := strings.Replace(content, token, mask, 1)
		if name != "api" {
			want = strings.Replace(want, "0123456789ab", "[redacted]**", 1)
		}
		for asked, span := range ranges {
			expectRange(t, p.do("GET /file", "Range: bytes="+asked, `If-Range: "v1"`), want, span[0], span[1])
		}
		pastTheEnd := p.do("GET /file", fmt.Sprint("Range: bytes=", total, "-"))
		expect(t, pastTheEnd.String(), fmt.Sprintf(`^416 .*bytes \*/%d`, total))
		stale := p.do("GET /file", "Range: bytes=5-9", `If-Range: "v0"`)
		if stale.body != want || stale.ContentLength != int64(total) {
			t.Errorf("%s: a stale range gave %s with %d bytes", name, stale.Status, len(stale.body))
		}
		expect(t, p.do("HEAD /file").String(), fmt.Sprintf(`Accept-Ranges:\[bytes\] Content-Length:\[%d\]`, total))
	}

	address := w.api.URL + "/file"
	resumed := w.sh("--preset api", "curl -s -r 0-999 -o f "+address+"; curl -sS -C - -o f "+address+"; wc -c <f")
	expect(t, resumed, fmt.Sprint("^", total, "\n\nexit status 0"))
}

func TestAMaskWithinARangeIsAsLongAsAShortValue(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto", "--hidden-fields", "pin")
	const (
		content = `[{"pin":"1234"},{"pin":5},{"pin":678},"end"]`
		masked  = `[{"pin":"[red"},{"pin":0},{"pin":"["},"end"]`
	)
	padding := strings.Repeat(" ", 600<<10)
	w.routes.Handle("/held", file(content))
	w.routes.Handle("/chunked", chunked("application/json", content))
	w.routes.Handle("/streamed", file(content+padding))
	p := w.program("")
	for path, want := range map[string]string{"/held": masked, "/chunked": masked, "/streamed": masked + padding} {
		for first := 0; first+4 < len(masked); first += 3 {
			got := p.do("GET "+path, fmt.Sprintf("Range: bytes=%d-%d", first, first+4))
			expectRange(t, got, want, first, first+4)
		}
	}
}

func TestARangeIsOnlyForReads(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.routes.Handle("/file", file("0123456789"))
	p := w.program("")
	for _, line := range []string{"POST /file", "DELETE /file"} {
		expect(t, p.do(line, "Range: bytes=2-4").String(), "^403 ", "range is served only with GET and HEAD")
	}
	w.expectSent(0)
	expect(t, p.do("HEAD /file", "Range: bytes=2-4").String(), `^206 .*Content-Length:\[3\] .*bytes 2-4/10`)

	// A resumable upload says where its own body goes, which is no request for a part of the reply.
	expect(t, p.send("POST /a", strings.NewReader("abc"), "Content-Range: bytes 2-4/10").body, "^ok /a$")
	expect(t, w.last().Header.Get("Content-Range"), "^bytes 2-4/10$")
}

// sliced answers with body under this status and Content-Range, whatever it is asked.
func sliced(status int, contentRange, body string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Range", contentRange)
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, body)
	}
}

func TestAnySuccessWithAContentRangeIsAPart(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("hiding", "auto", "--hidden-fields", "client_secret")
	w.preset("narrow", "auto", "--response-fields", "id")
	// As a slice of {"client_secret":{"id":"CANARY"}}, this is sound JSON that does not name the hidden field.
	const slice = `{"id":"CANARY"}`
	w.routes.Handle("/200", sliced(http.StatusOK, "bytes 17-31/33", slice))
	w.routes.Handle("/203", sliced(http.StatusNonAuthoritativeInfo, "Bytes 17-31/33", slice))
	w.routes.Handle("/206", sliced(http.StatusPartialContent, "bytes 17-31/33", slice))
	w.routes.Handle("/whole", sliced(http.StatusOK, "bytes 0-7/8", `{"id":7}`))
	w.routes.Handle("/rows", sliced(http.StatusOK, "items 0-0/50", `{"id":7}`))
	parts := []string{"/200", "/203", "/206"}
	s := w.serve()
	for _, name := range []string{"hiding", "narrow"} {
		p := w.program("--preset " + name)
		for _, path := range parts {
			expect(t, p.do("GET "+path).String(), "^502 ", "part of a larger one", "!CANARY")
			expect(t, s.call(name+" GET "+path), "part of a larger one", "!CANARY")
		}
		for _, path := range []string{"/whole", "/rows"} {
			expect(t, p.do("GET "+path).body, `^\{"id":7\}$`)
			expect(t, s.call(name+" GET "+path), `\{"id":7\}$`)
		}
	}
	// None of these has the margin that Warden asked for.
	p := w.program("--preset api")
	for _, path := range parts {
		expect(t, p.do("GET "+path, "Range: bytes=17-31").String(), "^502 ", "!CANARY")
	}
}

func TestARangeThatCannotBeScrubbedIsRefused(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.preset("narrow", "auto", "--response-fields", "id")
	p := w.program("--preset api")
	for _, header := range []string{
		"Range: bytes=0-1,5-6", "Range: items=0-9", "Range: bytes=9-1", "X-Ms-Range: bytes=0-1",
	} {
		expect(t, p.do("GET /a", header).String(), "^403 ", "(?i)range")
	}
	w.expectSent(0)
	for i, contentRange := range []string{
		"bytes 100000-100008/900000", "bytes 0-8/900000", "bytes 0-299999/900000", "nonsense",
	} {
		path := fmt.Sprint("/", i)
		w.routes.Handle(path, rawReply("HTTP/1.1 206 OK\r\nContent-Range: "+contentRange+"\r\n\r\n"+token[:9]))
		expect(t, p.do("GET "+path, "Range: bytes=0-8").String(), "^502 ", "!canary")
	}

	w.routes.Handle("/item", file(`{"private":"CANARY","id":7}`))
	narrow := w.program("--preset narrow")
	expectRange(t, narrow.do("GET /item", "Range: bytes=1-"), `{"id":7}`, 1, 7)
}
