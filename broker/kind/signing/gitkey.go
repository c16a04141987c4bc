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
	if key := parsePublic([]byte(strings.TrimPrefix(value, "key::"))); key != nil {
		return key
	}
	path := sshkey.ExpandHome(value)
	if key := parsePublic(readKeyFile(path + ".pub")); key != nil {
		return key
	}
	data := readKeyFile(path)
	signer, err := ssh.ParsePrivateKey(data)
	if err == nil {
		return signer.PublicKey()
	}
	if locked, isLocked := errors.AsType[*ssh.PassphraseMissingError](err); isLocked {
		return locked.PublicKey
	}
	return parsePublic(data)
}

func parsePublic(line []byte) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey(line) // It is nil after an error.
	return key
}

// readKeyFile returns nothing for what is not a plain file.
func readKeyFile(path string) []byte {
	const maxKeyBytes = 64 << 10
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxKeyBytes)) // Part of a key does not parse.
	return data
}
