package signing

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/preset"
)

// These are from OpenSSH's PROTOCOL.sshsig. What a key signs to log in begins with a length, and magic read as one is
// over a gigabyte, so neither can pass for the other.
const (
	magic     = "SSHSIG"
	version   = 1
	namespace = "git"
)

// An envelope is what the key signs, after magic.
type envelope struct {
	Namespace     string
	Reserved      string
	HashAlgorithm string
	Hash          []byte
}

func envelopeOf(text []byte) envelope {
	hash := sha512.Sum512(text)
	return envelope{Namespace: namespace, HashAlgorithm: "sha512", Hash: hash[:]}
}

// parseEnvelope takes nothing but a whole envelope for git.
func parseEnvelope(data []byte) (envelope, *preset.Refusal) {
	var e envelope
	fields, hasMagic := bytes.CutPrefix(data, []byte(magic))
	if !hasMagic {
		return e, preset.InvalidRequest.Refuse("this key signs for git alone, and logs in nowhere")
	}
	if ssh.Unmarshal(fields, &e) != nil || e.Reserved != "" || !e.hasWholeHash() {
		return e, preset.InvalidRequest.Refuse("the data to sign is not a well-formed SSHSIG")
	}
	if e.Namespace != namespace {
		return e, preset.InvalidRequest.Refuse("this key signs for the namespace git alone, and not for %.40q",
			e.Namespace)
	}
	return e, nil
}

func (e envelope) hasWholeHash() bool {
	return e.HashAlgorithm == "sha512" && len(e.Hash) == sha512.Size ||
		e.HashAlgorithm == "sha256" && len(e.Hash) == sha256.Size
}

func (e envelope) bytes() []byte { return append([]byte(magic), ssh.Marshal(e)...) }

// armor returns the file that ssh-keygen would write for a signature of e.
func (e envelope) armor(key ssh.PublicKey, signature []byte) []byte {
	const columns = 70
	blob := append([]byte(magic), ssh.Marshal(struct {
		Version                            uint32
		Key                                []byte
		Namespace, Reserved, HashAlgorithm string
		Signature                          []byte
	}{version, key.Marshal(), e.Namespace, e.Reserved, e.HashAlgorithm, signature})...)

	file := []byte("-----BEGIN SSH SIGNATURE-----\n")
	for line := range slices.Chunk(base64.StdEncoding.AppendEncode(nil, blob), columns) {
		file = append(file, line...)
		file = append(file, '\n')
	}
	return append(file, "-----END SSH SIGNATURE-----\n"...)
}
