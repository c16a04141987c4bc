package preset

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/warden/warden/preset/tomlfile"
)

// Always is a read that the user chose never to be asked about again, in one environment and for every client.
// An entry admits nothing that the rest of the preset does not.
type Always struct {
	Verb string `toml:"method" json:"method"`
	// Object is literal, and never a pattern.
	Object string `toml:"path" json:"path"`
	Env    string `toml:"env,omitempty" json:"env,omitempty"`
	// Digest pins the read's details, which may be large or private and so are not stored.
	Digest string `toml:"digest,omitempty" json:"digest,omitempty"`
}

var errDigest = errors.New("its digest is not 64 hex digits; remove the entry, and always allow the read again")

func (p *Preset) loadAlways() error {
	for i := range p.Always {
		entry := &p.Always[i]
		entry.Digest = strings.ToLower(strings.TrimSpace(entry.Digest))
		sum, err := hex.DecodeString(entry.Digest)
		if entry.Digest != "" && (err != nil || len(sum) != sha256.Size) {
			return &tomlfile.KeyError{Key: "always", Index: i, Err: errDigest}
		}
	}
	return nil
}

// AlwaysAllows reports whether the preset has an entry for this read with one of digests.
func (p *Preset) AlwaysAllows(verb, object string, digests []string) bool {
	return slices.ContainsFunc(p.Always, func(entry Always) bool {
		sameRead := entry.Verb == verb && entry.Object == object && entry.Env == p.Env
		return sameRead && slices.Contains(digests, entry.Digest)
	})
}
