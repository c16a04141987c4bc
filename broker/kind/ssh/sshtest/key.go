package sshtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"testing"

	"golang.org/x/crypto/ssh"
)

// KeyTypes are those that NewKey makes.
var KeyTypes = []string{ssh.KeyAlgoED25519, ssh.KeyAlgoRSA, ssh.KeyAlgoECDSA256}

// Key is a new pair of keys.
type Key struct {
	ssh.Signer
	Private crypto.PrivateKey
	// PEM is the private key as ssh-keygen writes it.
	PEM string
}

// NewKey returns a key of one of KeyTypes.
func NewKey(t testing.TB, keyType string) Key {
	t.Helper()
	var key Key
	var err error
	switch keyType {
	case ssh.KeyAlgoRSA:
		key.Private, err = rsa.GenerateKey(rand.Reader, 2048)
	case ssh.KeyAlgoECDSA256:
		key.Private, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	default:
		_, key.Private, err = ed25519.GenerateKey(rand.Reader)
	}
	must(t, err)
	key.Signer, err = ssh.NewSignerFromKey(key.Private)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key.Private, "")
	must(t, err)
	key.PEM = string(pem.EncodeToMemory(block))
	return key
}
