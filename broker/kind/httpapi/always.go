package httpapi

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/preset/tomlfile"
)

// incidentalHeaders differ between repeats of one read, and cannot make it return more.
// An entry that ends in "-" is a prefix.
var incidentalHeaders = []string{
	"cache-control", "pragma", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since", "if-range",
	"user-agent", "x-amz-user-agent", "amz-sdk-", "x-stainless-",
	"idempotency-key", "x-request-id", "traceparent", "tracestate",
}

// loadAlways cleans the shared [[always]] entries in place.
func (p *Rules) loadAlways() error {
	for i := range p.always {
		entry := &p.always[i]
		entry.Verb = cleanMethod(entry.Verb)
		if !slices.Contains(knownMethods, entry.Verb) || !strings.HasPrefix(entry.Object, "/") {
			fault := errors.New(`needs a method, and a path that starts with "/"`)
			return &tomlfile.KeyError{Key: "always", Index: i, Err: fault}
		}
	}
	return nil
}

// alwaysDigests returns the digests of the entries that would cover this call, with its own first. A write has none,
// and neither has a call whose body is streamed and so cannot be pinned.
func (g *Grant) alwaysDigests() []string {
	if !g.read || g.request.streamed() {
		return nil
	}
	headers := g.pinnedHeaders()
	digests := []string{g.digest(headers)}
	// An entry for a whole resource covers its parts. An entry for one part covers no other.
	if g.byteRange != nil {
		headers = slices.DeleteFunc(headers, func(f Field) bool { return f.Name == "range" })
		digests = append(digests, g.digest(headers))
	}
	// An entry with no digest covers only a bare request.
	if g.isBare(headers) {
		digests = append(digests, "")
	}
	return digests
}

// isBare reports whether the method and path say all that the call asks for. No GraphQL call is bare.
func (g *Grant) isBare(headers []Field) bool {
	selects := func(f Field) bool { return !slices.Contains(harmlessHeaders, f.Name) }
	return g.url.RawQuery == "" && len(g.body) == 0 && !slices.ContainsFunc(headers, selects)
}

func (g *Grant) pinnedHeaders() []Field {
	return slices.DeleteFunc(slices.Clone(g.headers), func(f Field) bool { return isListed(incidentalHeaders, f.Name) })
}

// digest is stored in preset files, so what it hashes must never change.
func (g *Grant) digest(headers []Field) string {
	hash := sha256.New()
	part := func(text string) { fmt.Fprintf(hash, "%d:%s", len(text), text) }
	part(g.url.RawQuery)
	for _, f := range headers {
		part(f.Name)
		part(f.Value)
	}
	fmt.Fprint(hash, "\n")
	hash.Write(g.body)
	return hex.EncodeToString(hash.Sum(nil))
}
