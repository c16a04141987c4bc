package signing

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/sshkey"
)

// GitsKey returns user.signingKey as git has it in folder, or "". It runs git, so folder must be the user's own.
func GitsKey(ctx context.Context, folder string) string {
	cmd := exec.CommandContext(ctx, "git", "config", "--get", "user.signingkey")
	cmd.Dir = folder
	value, _ := cmd.Output() // There may be no such key, or no git.
	return strings.TrimSpace(string(value))
}

// KeyNamed returns the public key that a value of user.signingKey stands for: a key's line, with or without "key::",
// or the path of a public or private key. It returns nil for any other, such as the id of a GPG key.
func KeyNamed(value string) ssh.PublicKey {
	if key := sshkey.ParsePublic(strings.TrimPrefix(value, "key::")); key != nil {
		return key
	}
	path := sshkey.ExpandHome(value)
	if key := sshkey.ParsePublic(readKeyFile(path + ".pub")); key != nil {
		return key
	}
	text := readKeyFile(path)
	signer, err := sshkey.ParsePrivate(text)
	if err == nil {
		return signer.PublicKey()
	}
	if locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked {
		return locked.PublicKey
	}
	return sshkey.ParsePublic(text)
}

// readKeyFile returns nothing for what is not a plain file.
func readKeyFile(path string) string {
	const maxKeyBytes = 64 << 10
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxKeyBytes)) // Part of a key does not parse.
	return string(data)
}
