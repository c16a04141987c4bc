package httpapi

import (
	"net/url"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
)

const (
	payloadHeader = "x-amz-content-sha256"
	sourceHeader  = "x-amz-copy-source"

	// These two stand in a signature for the hash of a body, which TLS and the body's own checksum then protect.
	unsignedPayload = "UNSIGNED-PAYLOAD"
	framedPayload   = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
)

// s3Headers describe the bytes of an upload, or only narrow a request. None says who may reach an object.
// x-amz-copy-source-range is not among them, since copies of slices could add up to a secret.
var s3Headers = []string{
	"x-amz-checksum-", "x-amz-sdk-checksum-algorithm", "x-amz-trailer", "x-amz-decoded-content-length",
	"x-amz-mp-object-size", "x-amz-meta-", "x-amz-expected-bucket-owner",
	sourceHeader, "x-amz-copy-source-if-", "x-amz-metadata-directive", "x-amz-object-annotation-directive",
}

func (p *Rules) isS3() bool { return p.scheme == SigV4 && p.AWSService == "s3" }

// isS3Object reports whether the body is one that S3 stores, and so never reads parameters from, whatever its type.
func (g *Grant) isS3Object() bool { return g.rules.isS3() && g.method == "PUT" }

var hexHash = preset.LazyRegexp(`^[0-9a-f]{64}$`)

// setPayload takes what a program's own signature said of its body.
func (g *Grant) setPayload(declared string) *preset.Refusal {
	switch {
	case declared == framedPayload && g.isS3Object(), hexHash().MatchString(declared):
		g.declaredPayload = declared
	case strings.HasPrefix(declared, "STREAMING-"):
		return preset.InvalidRequest.Refuse("header %s announces signed frames, and Warden cannot sign those anew; "+
			"turn the client's chunked or payload signing off", preset.Loggable(payloadHeader))
	}
	return nil
}

// payload returns what is signed in place of the body's hash, or "" if Warden takes that hash itself.
func (g *Grant) payload() string {
	switch {
	case g.declaredPayload == framedPayload:
		return framedPayload
	case !g.request.streamed():
		return ""
	case g.declaredPayload != "":
		return g.declaredPayload // S3 refuses a body that has another hash.
	default:
		return unsignedPayload
	}
}

// checkS3 refuses what would make an admitted request to S3 do more than its rule says.
func (g *Grant) checkS3() *preset.Refusal {
	if !g.rules.isS3() {
		return nil
	}
	// A rule cannot demand a query's key, so one for "POST /?delete" would admit this too.
	if g.method == "POST" && len(g.query) == 0 {
		return preset.InvalidRequest.Refuse("a POST with no query is S3's upload by form, which is not served; use PUT")
	}
	for _, f := range g.headers {
		switch {
		case slices.Contains(g.rules.AllowedHeaders, f.Name):
		case f.Name == "x-amz-trailer" && !checksumName().MatchString(f.Value):
			return preset.InvalidRequest.Refuse("header x-amz-trailer may name only one checksum")
		case hyphenated(f.Name) == sourceHeader:
			if refusal := g.checkCopy(f.Value); refusal != nil {
				return refusal
			}
		}
	}
	return nil
}

// checkCopy admits a copy only from an object that the preset lets the caller read, and with at least that approval.
func (g *Grant) checkCopy(source string) *preset.Refusal {
	p := g.rules
	bucket, key, _ := strings.Cut(strings.TrimPrefix(source, "/"), "/")
	if bucket == "" || bucket != bucketOf(p.base) {
		return preset.InvalidRequest.Refuse("header %s must name an object in the preset's own bucket",
			preset.Loggable(sourceHeader))
	}
	// Servers differ on whether this is a space.
	if strings.Contains(key, "+") {
		return preset.InvalidRequest.Refuse(`header %s has a raw "+"; write %%2B or %%20`,
			preset.Loggable(sourceHeader))
	}
	read, refusal := p.check(&Request{Path: "/" + key})
	if refusal != nil {
		return refusal.Then("; that is the source of the copy")
	}
	if read.approval == preset.Prompt && read.barsWindows() {
		return preset.InvalidRequest.Refuse("each read of the copy's source must be approved, so it cannot be copied")
	}
	g.approval = preset.Stricter(g.approval, read.approval)
	return nil
}

var bucketHost = preset.LazyRegexp(`^(.+)\.s3[.-]([a-z0-9-]+\.)*amazonaws\.com(\.cn)?$`)

// bucketOf returns the bucket that base is the root of, or "" if that is not certain.
func bucketOf(base *url.URL) string {
	match := bucketHost().FindStringSubmatch(base.Hostname())
	switch {
	case match == nil:
		return strings.TrimPrefix(base.Path, "/")
	case base.Path == "":
		return match[1]
	default:
		return ""
	}
}

// s3Variables lead AWS's clients to the bucket's host. In the sandbox they lack the user's settings, and would call
// another region's. A preset that does not give those clients their key has none.
func (p *Rules) s3Variables() map[string]string {
	variables := map[string]string{}
	if !p.isS3() || !slices.Contains(p.TokenEnv, "AWS_ACCESS_KEY_ID") {
		return variables
	}
	variables["AWS_REGION"] = p.AWSRegion
	variables["AWS_DEFAULT_REGION"] = p.AWSRegion
	if !bucketHost().MatchString(p.base.Hostname()) && p.base.Path != "" {
		variables["AWS_ENDPOINT_URL_S3"] = p.Origin()
	}
	return variables
}
