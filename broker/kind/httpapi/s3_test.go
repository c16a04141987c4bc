package httpapi

import (
	"fmt"
	"io"
	"net/url"
	"strings"
	"testing"
)

const s3Bucket = `base_url = "https://acme.s3.eu-west-1.amazonaws.com"
aws_access_key_id = "id"
aws_secret_access_key = "key"
aws_region = "eu-west-1"
aws_service = "s3"
approval = "auto"
allowed_methods = ["GET", "PUT", "POST"]
allowed_paths = ["/.*"]
denied_paths = ["/private/.*"]
[[rule]]
path = "/asked/.*"
approval = "prompt"
[[rule]]
path = "/each/.*"
approval = "prompt"
no_window = true
`

func TestWhatHeadersMayDoOnS3(t *testing.T) {
	p := parse(t, s3Bucket)
	for header, want := range map[string]string{
		"X-Amz-Checksum-Crc32: AAAAAA==":                           "auto",
		"X-Amz-Meta-Owner: ada":                                    "auto",
		"X-Amz-Trailer: x-amz-checksum-crc64nvme":                  "auto",
		"X-Amz-Trailer: x-amz-checksum-crc32,x-amz-acl":            "invalid_request",
		"X-Amz-Acl: public-read":                                   "invalid_request",
		"X_Amz_Acl: public-read":                                   "invalid_request",
		"X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD": "invalid_request",
		"X-Amz-Copy-Source: acme/a%20b":                            "auto",
		"X-Amz-Copy-Source: /acme/asked/a?versionId=1":             "prompt",
		"X-Amz-Copy-Source: acme/each/a":                           "invalid_request",
		"X-Amz-Copy-Source: acme/private/a":                        "path_not_allowed",
		"X-Amz-Copy-Source: acme/private%2Fa":                      "path_not_allowed",
		"X-Amz-Copy-Source: acme/../other/a":                       "invalid_path",
		"X-Amz-Copy-Source: acme/a+b":                              "invalid_request",
		"X-Amz-Copy-Source: other/a":                               "invalid_request",
		"X_Amz_Copy_Source: other/a":                               "invalid_request",
		"X-Amz-Copy-Source-Range: bytes=0-3":                       "invalid_request",
	} {
		g, refusal := checkProgram(t, p, "PUT /new", "", header)
		got := ""
		if refusal != nil {
			got = string(refusal.Code)
		} else {
			got = string(g.approval)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", header, got, want)
		}
	}
	expect(t, p, map[string]string{"POST /": "invalid_request", "POST /?delete": "auto"})
}

func TestTheBucketOfABaseURL(t *testing.T) {
	for base, want := range map[string]string{
		"https://acme.s3.amazonaws.com":                       "acme",
		"https://a.s3.b.s3.dualstack.us-east-1.amazonaws.com": "a.s3.b",
		"https://s3.eu-west-1.amazonaws.com/acme":             "acme",
		"https://files.example.com/acme":                      "acme",
		"https://acme.s3.amazonaws.com/folder":                "",
		"https://s3.amazonaws.com":                            "",
	} {
		parsed, _ := url.Parse(base)
		if got := bucketOf(parsed); got != want {
			t.Errorf("%s: got %q, want %q", base, got, want)
		}
	}
}

func TestAnObjectIsStoredWhateverItHolds(t *testing.T) {
	p := parse(t, s3Bucket)
	hash := strings.Repeat("a", 64)
	large := strings.Repeat("x", MaxBodyBytes+1)
	for _, c := range []struct{ body, header, payload string }{
		{`{"_method":"x","x-amz-date":"warden-placeholder"}`, "Content-Type: application/json; charset=latin1", ""},
		{"not parts", "Content-Type: multipart/mixed; boundary=b", ""},
		{"\x1f\x8b", "Content-Encoding: gzip", ""},
		{"held", "X-Amz-Content-Sha256: " + hash, ""},
		{large, "X-Amz-Content-Sha256: " + hash, hash},
		{large, "Content-Type: application/json", unsignedPayload},
	} {
		g, refusal := checkProgram(t, p, "PUT /a", c.body, c.header)
		if refusal != nil {
			t.Fatalf("%s: %v", c.header, refusal)
		}
		if g.payload() != c.payload || c.body != large && string(g.body) != c.body {
			t.Errorf("%s: %q is signed for %.40q", c.header, g.payload(), g.body)
		}
	}
	if _, refusal := checkProgram(t, p, "POST /a?uploadId=1", large); refusal == nil {
		t.Error("a POST was admitted unread")
	}
}

func TestOnlyAChecksumMayFollowAnUploadsFrames(t *testing.T) {
	p := parse(t, s3Bucket)
	const (
		framed   = "X-Amz-Content-Sha256: " + framedPayload
		checksum = "x-amz-checksum-crc32:AAAAAA==\r\n"
	)
	for end, isSound := range map[string]bool{
		"0\r\n" + checksum + "\r\n":                          true,
		"1\r\na\r\n0\r\n\r\n":                                true,
		"0\r\nx-amz-acl:public-read\r\n\r\n":                 false,
		"0\r\n" + checksum + "x-amz-acl:public-read\r\n\r\n": false,
		"0\r\n" + checksum + "\r\nx-amz-acl":                 false,
		"1;chunk-signature=a\r\na\r\n0\r\n\r\n":              false,
		"1\r\nab\r\n0\r\n\r\n":                               false,
		"5\r\nab":                                            false,
		"":                                                   false,
	} {
		if _, refusal := checkProgram(t, p, "PUT /a", "2\r\nhi\r\n"+end, framed); (refusal == nil) != isSound {
			t.Errorf("%q, held: %v", end, refusal)
		}
		body := fmt.Sprintf("%x\r\n%s\r\n%s", MaxBodyBytes, strings.Repeat("x", MaxBodyBytes), end)
		g, refusal := checkProgram(t, p, "PUT /a", body, framed)
		if refusal != nil {
			t.Fatal(refusal)
		}
		sent, err := io.ReadAll(g.newUpload(strings.NewReader(body)))
		if (err == nil) != isSound || isSound && string(sent) != body || strings.Contains(string(sent), "acl") {
			t.Errorf("%q, streamed: %d of %d bytes went: %v", end, len(sent), len(body), err)
		}
	}
}
