//go:build linux

package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

const (
	s3KeyID = "AKIDCANARY0123456789"
	// s3Domain is where AWS's clients look for a bucket of that region. Only the loopback answers for it.
	s3Domain = "s3.eu-west-1.amazonaws.com"
)

// startSeaweedFS starts a real S3 server that checks signatures, with the bucket "acme". It returns a way to it that
// keeps each request's host.
func (w *world) startSeaweedFS() http.Handler {
	keychaintest.Need(w, "weed", "aws")
	w.writeUserFile("weed/s3.json", fmt.Sprintf(`{"identities":[{"name":"dev","actions":["Admin"],
		"credentials":[{"accessKey":%q,"secretKey":%q}]}]}`, s3KeyID, token))
	args := strings.Fields("server -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=weed -master.telemetry=false " +
		"-master.volumeSizeLimitMB=256 -volume.max=20 -volume.minFreeSpace=0 -volume.preStopSeconds=0 " +
		"-s3 -s3.config=weed/s3.json -s3.port.iceberg=0 -s3.domainName=" + s3Domain)
	const names = "master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc " +
		"s3.port.grpc s3.port"
	var taken []net.Listener
	for name := range strings.FieldsSeq(names) {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		must(w, err)
		taken = append(taken, free)
		args = append(args, fmt.Sprintf("-%s=%d", name, free.Addr().(*net.TCPAddr).Port))
	}
	for _, listener := range taken {
		must(w, listener.Close())
	}
	keychaintest.Start(w, w.command("weed", args...))
	server := &url.URL{Scheme: "http", Host: taken[len(taken)-1].Addr().String()}
	eventually(w, "SeaweedFS", func() bool {
		response, err := http.Get(server.String() + "/healthz")
		return err == nil && response.Body.Close() == nil
	})
	w.succeeds("env", "AWS_ACCESS_KEY_ID="+s3KeyID, "AWS_SECRET_ACCESS_KEY="+token,
		"aws", "--endpoint-url", server.String(), "s3", "mb", "s3://acme")
	return httputil.NewSingleHostReverseProxy(server)
}

// s3World has both templates as presets for the bucket at baseURL, and files to upload.
func s3World(t *testing.T, baseURL string) *world {
	t.Helper()
	w := sdkWorld(t, "aws_secret_access_key")
	w.env = append(w.env, "AWS_EC2_METADATA_DISABLED=true", "AWS_MAX_ATTEMPTS=1")
	w.pipe(s3KeyID, "secret", "add", "aws_access_key_id")
	w.mockHosts(w.startSeaweedFS(), "acme."+s3Domain, "example.com")
	for _, name := range []string{"aws-s3-read", "aws-s3-write"} {
		w.ok("preset", "add", name, "--base-url", baseURL, "--aws-region", "eu-west-1")
	}
	w.writeUserFile("project/small.txt", "hello\n")
	w.writeUserFile("project/big.bin", noise(20<<20))
	return w
}

func TestAWSsClientsWorkOnSeaweedFS(t *testing.T) {
	w := s3World(t, "https://acme."+s3Domain)
	const (
		writing = "--preset aws-s3-write"
		reading = "--preset aws-s3-read"
	)
	w.runCalls(writing, "python3 s3.py write", 12)
	// boto3 asks the region's own host for a bucket's location.
	w.runCalls(reading, "python3 s3.py", 9, "location.*ACCESS_DENIED")
	w.runCalls(writing, "node s3.js write", 9)
	w.runCalls(reading, "node s3.js", 7)
	w.runCalls(writing, "bash s3.sh write", 9)
	w.runCalls(reading, "bash s3.sh", 7)
	expect(t, w.read("asked"), "Delete the object py/summed")

	expect(t, w.sh("--only-presets "+reading, "aws s3 cp small.txt s3://acme/"), "warden: method_not_allowed")
	expect(t, w.sh("--only-presets "+writing, "aws s3 cp small.txt s3://acme/ --acl public-read"),
		`header "x-amz-acl" is not allowed`)

	// The server does check what Warden signs.
	w.pipe("another-secret-key", "secret", "add", "wrong")
	w.ok("preset", "add", "wrong", "--template", "aws-s3-write", "--base-url", "https://acme."+s3Domain,
		"--aws-region", "eu-west-1", "--aws-secret-access-key", "wrong")
	expect(t, w.sh("--only-presets --preset wrong", "aws s3 cp small.txt s3://acme/"), "SignatureDoesNotMatch")
}

func TestBoto3WorksWithTheBucketInThePath(t *testing.T) {
	w := s3World(t, "https://example.com/acme")
	w.runCalls("--preset aws-s3-write", "python3 s3.py write", 12)
	w.runCalls("--preset aws-s3-read", "python3 s3.py", 10)
}

func TestAnObjectThatStillSaysHowItWasUploadedIsScrubbed(t *testing.T) {
	w := newWorld(t)
	w.preset("api", "auto")
	w.routes.HandleFunc("/a", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Content-Encoding", r.URL.Query().Get("encoding"))
		fmt.Fprint(rw, "a ", token)
	})
	p := w.program("")
	expect(t, p.do("GET /a?encoding=aws-chunked").String(), `(?s)^200 .*\na \[redacted\]`)
	expect(t, p.do("GET /a?encoding=br,aws-chunked").String(), "^502 ", "!canary")
}
