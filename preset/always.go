package preset

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/preset/tomlfile"
)

// Always is a read that the user chose never to be asked about again, in one environment and for every client.
// Path is literal. An entry admits nothing that the rest of the preset does not.
type Always struct {
	Method string `toml:"method" json:"method"`
	Path   string `toml:"path" json:"path"`
	Env    string `toml:"env,omitempty" json:"env,omitempty"`
	// Digest pins the query, headers and body, which may be large or private and so are not stored.
	// An entry without one covers only a bare request.
	Digest string `toml:"digest,omitempty" json:"digest,omitempty"`
}

// incidentalHeaders differ between repeats of one read, and cannot make it return more.
// An entry that ends in "-" is a prefix.
var incidentalHeaders = []string{
	"cache-control", "pragma", "if-match", "if-none-match", "if-modified-since", "if-unmodified-since", "if-range",
	"user-agent", "x-amz-user-agent", "amz-sdk-", "x-stainless-",
	"idempotency-key", "x-request-id", "traceparent", "tracestate",
}

func (p *Preset) loadAlways() error {
	for i := range p.Always {
		if err := p.Always[i].load(); err != nil {
			return &tomlfile.KeyError{Key: "always", Index: i, Err: err}
		}
	}
	return nil
}

func (a *Always) load() error {
	a.Method = cleanMethod(a.Method)
	if !slices.Contains(knownMethods, a.Method) || !strings.HasPrefix(a.Path, "/") {
		return errors.New(`needs a method, and a path that starts with "/"`)
	}
	a.Digest = strings.ToLower(strings.TrimSpace(a.Digest))
	sum, err := hex.DecodeString(a.Digest)
	if a.Digest != "" && (err != nil || len(sum) != sha256.Size) {
		return errors.New("its digest is not 64 hex digits; remove the entry, and always allow the read again")
	}
	return nil
}

// AlwaysDigest returns the Digest of the entry that would cover this call.
// It is empty for a write, and for a call whose body is streamed and so cannot be pinned.
func (g *Grant) AlwaysDigest() string {
	if !g.canBeAlwaysAllowed() {
		return ""
	}
	return g.digest(g.pinnedHeaders())
}

func (g *Grant) canBeAlwaysAllowed() bool {
	streamed := g.unread && len(g.body) == 0
	return g.read && !streamed
}

func (g *Grant) isAlwaysAllowed() bool {
	var digests []string
	for _, entry := range g.preset.Always {
		if entry.Method == g.method && entry.Path == g.path && entry.Env == g.preset.env {
			digests = append(digests, entry.Digest)
		}
	}
	if len(digests) == 0 || !g.canBeAlwaysAllowed() {
		return false
	}
	headers := g.pinnedHeaders()
	if slices.Contains(digests, g.digest(headers)) {
		return true
	}
	// An entry for a whole resource covers its parts. An entry for one part covers no other.
	headers = slices.DeleteFunc(headers, func(f Field) bool { return f.Name == "range" })
	return slices.Contains(digests, g.digest(headers)) || slices.Contains(digests, "") && g.isBare(headers)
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
