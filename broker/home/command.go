package home

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/keychain"
)

// commandPatience leaves time for a password manager to ask for a fingerprint.
const commandPatience = 20 * time.Second

// valueOf runs the entry's command, if it has one. No error holds any of the command's output.
func valueOf(id SecretID, entry keychain.Entry) (keychain.Secret, error) {
	if len(entry.Command) == 0 {
		return entry.Value, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandPatience)
	defer cancel()
	var out cappedBuffer
	cmd := approval.UserProgram(ctx, entry.Command)
	cmd.Stdout = &out
	// An agent that it starts, such as gpg's, can keep the pipe open.
	if err := cmd.Run(); ctx.Err() != nil {
		return keychain.Secret{}, fmt.Errorf("the command of secret %s gave no value within %s; the user may need to unlock it", id, commandPatience)
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return keychain.Secret{}, fmt.Errorf("the command of secret %s failed (%w); the user can run it by hand to see why", id, err)
	}
	text := out.data
	if entry.FirstLine {
		text = text[:cmp.Or(bytes.IndexByte(text, '\n')+1, len(text))]
	}
	value, err := keychain.ReadSecret(bytes.NewReader(text))
	if err != nil {
		return value, fmt.Errorf("the command of secret %s gave nothing usable: %w", id, err)
	}
	return value, nil
}

type cappedBuffer struct{ data []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data) > 2*keychain.MaxSecretBytes {
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
