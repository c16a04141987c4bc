//go:build linux

package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

var lfsObjectID = fmt.Sprintf("%x", sha256.Sum256([]byte("content")))

// newLFSForge answers batches in the manner of GitLab, whose upload is on its own origin with a token for all of LFS,
// and of GitHub, whose verification and download are on other hosts.
func newLFSForge(t *testing.T, flags ...string) *forge {
	t.Helper()
	w := newWorld(t)
	w.behindTLS(w)
	w.routes.HandleFunc("/dev/app.git/info/lfs/objects/batch", func(rw http.ResponseWriter, r *http.Request) {
		actions := `"download":{"href":"https://other.example.com/get?sig=canary-of-the-address"}`
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "upload") {
			actions = `"upload":{"href":"https://example.com/dev/app.git/gitlab-lfs/objects/1/7",
					"header":{"Authorization":"Basic canary-of-gitlab","Transfer-Encoding":"chunked"}},
				"verify":{"href":"https://other.example.com/verify","header":{"Authorization":"RemoteAuth canary"}}`
		}
		rw.Header().Set("Content-Type", "application/vnd.git-lfs+json")
		fmt.Fprintf(rw, `{"objects":[{"oid":%q,"size":7,"actions":{%s}}]}`, lfsObjectID, actions)
	})
	w.routes.HandleFunc("/get", func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "content") })
	return newForge(w, "gitlab-git", "key", append(flags, "-H", "X-Account: acme")...)
}

func lfsBatch(operation string) string {
	return fmt.Sprintf(`curl -s https://example.com/dev/app.git/info/lfs/objects/batch `+
		`--json '{"operation":%q,"objects":[{"oid":%q,"size":7}]}'`, operation, lfsObjectID)
}

func (w *world) seenAt(path string) seenRequest {
	w.Helper()
	for _, r := range w.requests() {
		if strings.HasSuffix(r.URL.Path, path) {
			return r
		}
	}
	w.Fatal("nothing was sent to ", path)
	return seenRequest{}
}

func TestLFSObjectsOnOtherHostsGetOnlyTheirOwnCredential(t *testing.T) {
	f := newLFSForge(t, "--download-hosts", "other.example.com")
	keychaintest.Need(t, "git-lfs")
	out := f.asks(`git init -q; git remote add origin https://example.com/dev/app; git lfs install --local
		git lfs track a; printf content >a; commit; export GIT_TRACE=1
		git lfs push --object-id origin `+lfsObjectID+`
		rm -r .git/lfs/objects; git lfs fetch origin main; git lfs fsck`,
		"Upload 1 LFS object", "Download 1 LFS object")
	expect(t, out, "Warden-Ticket", "!canary", "fsck OK", "exit status 0$")
	expect(t, fmt.Sprint(f.seenAt("/objects/1/7").Header), "Authorization:.Basic b2F1dGgy", "acme", "!canary|Ticket")
	for _, r := range f.requests() {
		if r.Host == "other.example.com" {
			expect(t, fmt.Sprint(r.URL, r.Header), "RemoteAuth canary|sig=canary", "!Basic|acme|Ticket")
		}
	}
	expect(t, f.ok("audit", "--json"), `"host":"https://other.example.com"`, "LFS upload, under its batch", "!canary")
}

func TestAnLFSTokenForAnUnknownHostIsWithheld(t *testing.T) {
	f := newLFSForge(t)
	expect(t, f.asks(lfsBatch("upload"), "Upload"), "other.example.com with a credential", "!canary|Ticket")
	expect(t, f.asks(lfsBatch("download"), "Download"), "/get.sig=canary-of-the-address")
}

func TestAnLFSTicketIsForOneTransferAndEndsWithALock(t *testing.T) {
	f := newLFSForge(t, "--download-hosts", "other.example.com")
	ended := make(chan string)
	go func() {
		ended <- f.sh("", `ticket=$(`+lfsBatch("upload")+` | grep -o 'Warden-Ticket [^"]*' | head -1)
			try() { curl -s -H "Authorization: $ticket$4" -X $1 --data-binary $3 -H 'Content-Type: a/b' \
				https://example.com/dev/app.git/$2 | head -1 | cut -c1-40; echo; }
			here=info/lfs/objects/`+lfsObjectID+`
			try PUT $here content; try PUT $here longer-content; try DELETE $here content
			try PUT other content; try PUT $here content x
			curl -s https://example.com/ready >/dev/null
			until test -e go; do sleep 0.05; done; try PUT $here content`)
	}()
	eventually(t, "the first tries", func() bool { return strings.Contains(f.ok("audit"), "/ready") })
	f.ok("lock")
	f.onTerminal("unlock").ends(0)
	f.writeUserFile("project/go", "")
	expect(t, <-ended, `^ok /dev/app.git/gitlab-lfs/objects/1/7\s+(warden: invalid_request.*\s+){4}`,
		"ticket\\s+exit status 0")
	f.expectSent(2)
}
