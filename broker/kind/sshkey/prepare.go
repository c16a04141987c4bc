package sshkey

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
)

const (
	passphraseTries = 3
	// shortPassword is the length up to which a password may well be a word of a command's output.
	shortPassword = 10
	byteOrderMark = "\ufeff"
)

// Recognises implements kind.Setup. A key in any other form than OpenSSH's own may be meant for anything.
func Recognises(value string) bool {
	return strings.HasPrefix(strings.TrimSpace(value), "-----BEGIN OPENSSH PRIVATE KEY-----")
}

func isPublic(value string) bool {
	_, _, options, _, err := ssh.ParseAuthorizedKey([]byte(value))
	isOneLine := !strings.Contains(value, "\n")
	return err == nil && len(options) == 0 && isOneLine || strings.HasPrefix(value, "---- BEGIN SSH2 PUBLIC KEY")
}

// Prepare implements kind.Setup. It changes only a key that has a passphrase.
func Prepare(value string, person kind.Person) (string, error) {
	text := cleanLines(value)
	switch {
	case isPublic(text) || strings.HasPrefix(text, "-----BEGIN PUBLIC KEY"):
		return "", errors.New("this is a public key; give the private one, whose file has no .pub at its end")
	case strings.HasPrefix(text, "PuTTY-User-Key-File-"):
		return "", errors.New("this is a PuTTY key; convert it with `puttygen KEY.ppk -O private-openssh -o KEY`")
	case strings.HasPrefix(text, "-----BEGIN ENCRYPTED PRIVATE KEY"):
		return "", errors.New("this key is in encrypted PKCS #8; rewrite a copy with `ssh-keygen -p -f COPY`")
	case MayBeKey(value):
		return prepareKey(value, person)
	case strings.HasPrefix(text, "~/") || strings.Contains(text, "/.ssh/"):
		return "", errors.New("this is a file's path; give its content, as in `warden secret add NAME < FILE`")
	case len(value) <= shortPassword:
		person.Say("This password is short. Wherever a command prints the same text, that is masked, " +
			"from which an agent may guess it. A key or a longer password avoids both.")
	}
	return value, nil
}

// cleanLines undoes what an editor or a paste does to a key's lines.
func cleanLines(value string) string {
	var lines []string
	for line := range strings.Lines(strings.TrimSpace(strings.TrimPrefix(value, byteOrderMark))) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return strings.Join(lines, "\n")
}

// ParsePrivate reads a private key as people save it. Its error may quote the key.
func ParsePrivate(value string) (ssh.Signer, error) {
	return ssh.ParsePrivateKey([]byte(cleanLines(value)))
}

func prepareKey(value string, person kind.Person) (string, error) {
	_, err := ParsePrivate(value)
	if _, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked {
		return unlock(cleanLines(value), person)
	}
	if err != nil {
		return "", explainUnreadable(err)
	}
	return value, nil
}

// explainUnreadable does not repeat the parser's words, which could quote the value.
func explainUnreadable(err error) error {
	if strings.Contains(err.Error(), "unhandled key type") {
		return errors.New("a key of this type, such as a hardware key's, cannot be stored; " +
			"load it with ssh-add, and give the preset --ssh-agent")
	}
	return errors.New("this is neither a password nor a whole private key in OpenSSH's or PEM's form")
}

// unlock returns the key without its passphrase, which the store's own protection replaces.
func unlock(text string, person kind.Person) (string, error) {
	for range passphraseTries {
		passphrase, err := person.AskHidden("The key's passphrase, which Warden will store it without")
		if err != nil {
			return "", fmt.Errorf("the key has a passphrase, which Warden asks for once on a terminal, but %w", err)
		}
		key, err := ssh.ParseRawPrivateKeyWithPassphrase([]byte(text), []byte(passphrase))
		if passphrase == "" || errors.Is(err, x509.IncorrectPasswordError) {
			person.Say("That is not its passphrase.")
			continue
		}
		if err != nil {
			return "", explainUnreadable(err)
		}
		block, err := ssh.MarshalPrivateKey(key, "")
		if err != nil {
			return "", errors.New("a key of this type is no longer safe; make another with `ssh-keygen -t ed25519`")
		}
		return strings.TrimSpace(string(pem.EncodeToMemory(block))), nil
	}
	return "", errors.New("the passphrase was wrong each time")
}
