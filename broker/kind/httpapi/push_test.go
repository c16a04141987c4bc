package httpapi

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/warden/warden/broker/kind"
)

const pushType = "application/x-git-receive-pack-request"

func pushOf(ref string) string {
	command := strings.Repeat("1", 40) + " " + strings.Repeat("2", 40) + " " + ref + "\x00report-status"
	return fmt.Sprintf("%04x%s0000PACK", len(command)+4, command)
}

func gzipped(text string) string {
	var out bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&out, gzip.NoCompression)
	_, _ = io.WriteString(writer, text)
	_ = writer.Close()
	return out.String()
}

// throughProxy returns a request as the proxy would check it, with a body of unknown length.
func throughProxy(t *testing.T, call, body string, headers ...string) *Request {
	t.Helper()
	method, path, _ := strings.Cut(call, " ")
	r := httptest.NewRequestWithContext(t.Context(), method, "https://api.example.com"+path, nil)
	if body != "" {
		r.Body = io.NopCloser(iotest.HalfReader(strings.NewReader(body)))
		r.ContentLength = -1
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	program := NewProgram(httptest.NewRecorder(), r)
	t.Cleanup(program.Close)
	if refusal := program.HoldForCheck(len(body) < 200); refusal != nil {
		t.Fatal(refusal)
	}
	return program.Request(path)
}

const wideAuto = base + `allowed_paths = ['/.*']
allowed_methods = ['GET', 'POST', 'PUT']
approval = 'auto'
push_refs = ['feature/.*']
`

func TestPushRefsHoldHoweverAPushIsSent(t *testing.T) {
	p := parse(t, wideAuto)
	large := strings.Repeat("x", 2<<20)
	const (
		push    = "POST /o/r/git-receive-pack"
		typed   = "Content-Type: " + pushType
		zipped  = "Content-Encoding: gzip"
		invalid = "invalid_request"
	)
	allowed, main := pushOf("refs/heads/feature/a"), pushOf("refs/heads/main")
	for _, c := range []struct{ want, call, body, header string }{
		{"auto", push, allowed, typed},
		{"auto", push, allowed + large, typed},
		{"auto", push, gzipped(allowed + large), zipped},
		{"ref_not_allowed", push, main, "A: b"},
		{"ref_not_allowed", push, main + large, typed},
		{"ref_not_allowed", push, gzipped(main), zipped},
		{"ref_not_allowed", push, gzipped(main[:9]) + gzipped(main[9:]+large), zipped},
		{"ref_not_allowed", "POST /o/r%2Fgit-receive%2dpack?a=b", main, "A: b"},
		{invalid, push, main, zipped},
		{invalid, push, gzipped(main), "Content-Encoding: x-gzip"},
		{invalid, push, gzipped(main), typed},
		{invalid, push, "0000" + main, typed},
		{invalid, push, strings.TrimSuffix(allowed, "PACK") + "000bci.skip0000PACK", typed},
		{invalid, push + "/", main, "A: b"},
		{invalid, "POST /o/r/Git-Receive-Pack", main, "A: b"},
		{invalid, push + ".json", main, typed},
		{invalid, "PUT /o/r/git-receive-pack", main, typed},
		{"auto", "PUT /contents/git-receive-pack", "a file of that name", "A: b"},
	} {
		if got := outcome(p, *throughProxy(t, c.call, c.body, c.header)); got != c.want {
			t.Errorf("%s with %s and %.120q: got %s, want %s", c.call, c.header, c.body, got, c.want)
		}
	}
	if got := outcome(p, Request{Method: "post", Path: "/o/r/git-receive-pack", Body: []byte(main)}); got == "auto" {
		t.Error("the tool gets past push_refs")
	}
}

func admitted(t *testing.T, p *kind.Preset, r *Request) kind.Action {
	t.Helper()
	_, action, refusal := p.Check(r, time.Now())
	if refusal != nil {
		t.Fatal(refusal)
	}
	return action
}

func TestAPushIsNeverAReadAndNeverShowsItsPack(t *testing.T) {
	p := parse(t, base+"[[rule]]\nmethods = ['POST']\npath = '/.*'\nread = true\n")
	request := func(pack string) *Request {
		return &Request{Method: "POST", Path: "/o/r/git-receive-pack", Body: []byte(pushOf("refs/heads/a") + pack)}
	}
	action := admitted(t, p, request("one"))
	if action.Read || action.Body != nil || action.Readable != nil || !strings.Contains(action.Scope, "refs/heads/a") {
		t.Errorf("%+v", action)
	}
	if action.Exact == admitted(t, p, request("two")).Exact {
		t.Error("an answer would cover a repeat with another pack")
	}
}

func TestWhatGoesUnaskedBeforeAPush(t *testing.T) {
	const (
		forPush  = "GET /o/r/info/refs?service=git-receive-pack"
		forFetch = "GET /o/r.git/info/refs?service=git-upload-pack"
		key      = "auto_before_push = true\n"
		refsRule = base + key + "[[rule]]\npath = '/.*/info/refs'\n"
		pushRule = "[[rule]]\nmethods = ['POST']\npath = '/o/[^/]+/git-receive-pack'\n"
	)
	for _, c := range []struct{ want, preset, call string }{
		{"auto", refsRule + pushRule, forPush},
		{"prompt", refsRule + pushRule, forFetch},
		{"prompt", refsRule + pushRule, forPush + "&service=git-upload-pack"},
		{"prompt", refsRule + pushRule, "GET /other/r/info/refs?service=git-receive-pack"},
		{"prompt", refsRule + pushRule + "approval = 'auto'", forPush},
		{"prompt", refsRule + pushRule + "approval = 'deny'", forPush},
		{"prompt", refsRule + "approval = 'prompt'\n" + pushRule, forPush},
		{"prompt", strings.Replace(refsRule, key, "", 1) + pushRule, forPush},
		{"prompt", base + key + "allowed_methods = ['GET', 'POST']", forPush},
	} {
		if got := outcome(parse(t, c.preset), *throughProxy(t, c.call, "")); got != c.want {
			t.Errorf("%s under\n%s\ngot %s", c.call, c.preset, got)
		}
	}

	p := parseTemplate(t, "gitea-git")
	fetch := func(command string) string {
		return outcome(p, *throughProxy(t, "POST /o/r/git-upload-pack", command+"\n0000"))
	}
	listing, _ := check(p, *throughProxy(t, forPush, ""))
	listing.trackListedRefs(404)
	if fetch("0014command=ls-refs") != "prompt" {
		t.Error("refs that were never given are listed unasked")
	}
	listing.trackListedRefs(200)
	if fetch("0014command=ls-refs") != "auto" || outcome(p, *throughProxy(t, forFetch, "")) != "auto" {
		t.Error("LFS's hook asks")
	}
	if fetch("0012command=fetch") != "prompt" || fetch("0014command=ls-refs\n0012command=fetch") != "prompt" {
		t.Error("a fetch goes unasked")
	}
}

func TestAnLFSUploadIsAWriteHoweverItIsSpelt(t *testing.T) {
	template := "approval = 'auto'\npush_refs = ['a']\n" + base +
		"[[rule]]\nmethods = ['POST']\npath = '/.*/info/lfs/.*'\nread = true\n" +
		"[[rule]]\nmethods = ['POST']\npath = '/o/r.git/git-receive-pack'\napproval = 'prompt'\n"
	p := parse(t, template)
	const batch = "/o/r.git/info/lfs/objects/batch"
	for _, c := range []struct{ want, path, body string }{
		{"auto", batch, `{"operation":"download"}`},
		{"prompt", batch, `{"operation":"\u0075pload","ref":null}`},
		{"ref_not_allowed", batch, `{"operation":"upload","ref":{"name":"refs/heads/main"}}`},
		{"method_not_allowed", "/o/s.git/info/lfs/objects/batch", `{"operation":"upload"}`},
		{"invalid_request", batch, `{"operation":"download","operation":"upload"}`},
		{"invalid_request", batch, `{"operation":"download","Operation":"upload"}`},
		{"invalid_request", batch, `{"operation":"Upload"}`},
		{"invalid_request", batch, `{"operation":"download","objects":[{"oid":"../a","size":1}]}`},
		{"invalid_request", batch + "?operation=upload", `{"operation":"download"}`},
		{"invalid_request", batch + "/", `{"operation":"upload"}`},
		{"invalid_request", batch + ".json", `{"operation":"upload"}`},
	} {
		if got := outcome(p, Request{Method: "POST", Path: c.path, Body: []byte(c.body)}); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.path, c.body, got, c.want)
		}
	}
}

func TestAPresetWithoutAutoBeforePushAsksAboutGitsProbe(t *testing.T) {
	const rule = "[[rule]]\nmethods = ['POST']\npath = '/o/r/git-receive-pack'\napproval = 'prompt'\n"
	for key, want := range map[string]string{"auto_before_push = true": "auto", "approval = 'auto'": "prompt"} {
		probe := throughProxy(t, "POST /o/r/git-receive-pack", "0000", "Content-Type: "+pushType)
		if got := outcome(parse(t, base+key+"\n"+rule), *probe); got != want {
			t.Errorf("with %s: got %s", key, got)
		}
	}
}

func TestKeysThatSkipAskingSaySo(t *testing.T) {
	for _, key := range []string{"auto_before_push = true", "public_paths = ['/a']"} {
		if p := parse(t, base+key); !p.SkipsAsking() || len(p.Rules.About().Notes) != 1 {
			t.Errorf("%s would be added or upgraded to without a word", key)
		}
	}
}

func TestWhatInstallersReadIsPublic(t *testing.T) {
	for name, paths := range map[string][]string{
		"github-git": {"/o/r/releases/v1.2", "/o/r/releases/expanded_assets/v1", "/o/r/blob/main/a.sh?raw=true"},
		"gitlab-git": {
			"/g/p/-/releases/permalink/latest/downloads/a", "/-/project/7/uploads/" + strings.Repeat("a", 32) + "/a",
			"/api/v4/projects/g%2Fp/releases/v1/downloads/a", "/api/v4/projects/7/repository/archive.tar.gz",
		},
	} {
		p := parseTemplate(t, name)
		for _, path := range paths {
			request := throughProxy(t, "GET "+path, "")
			request.Program.MayReadPublic = true
			if g, refusal := check(p, *request); refusal != nil || !g.isAnonymous() {
				t.Errorf("%s does not read %s as public: %v", name, path, refusal)
			}
		}
	}
}

func TestAnLFSTransferKeepsToWhatThePresetDenies(t *testing.T) {
	p := parse(t, base+"denied_paths = ['/a']\n[[rule]]\nmethods = ['PUT']\npath = '/b'\napproval = 'deny'")
	rules, _ := p.Rules.(*Rules)
	for path, isDenied := range map[string]bool{"/a": true, "/b?c=d": true, "/c": false} {
		if err := rules.checkTransferPath("PUT", path); (err != nil) != isDenied {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestAnAllowedPathIsNotReadAsPublic(t *testing.T) {
	const allowed = "[[allow]]\nmethod = 'GET'\npath = '/raw/a'"
	p := parse(t, base+"allowed_paths = ['/x']\npublic_paths = ['/raw/.*']\n"+allowed)
	for call, want := range map[string]string{"GET /raw/a": "prompt", "GET /raw/b": "auto"} {
		request := throughProxy(t, call, "")
		request.Program.MayReadPublic = true
		if got := outcome(p, *request); got != want {
			t.Errorf("%s: got %s", call, got)
		}
	}
}
