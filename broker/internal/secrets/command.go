package secrets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/keychain"
)

// commandPatience leaves time for a password manager to ask for a fingerprint.
const commandPatience = 20 * time.Second

// valueOf runs the entry's command, if it has one. No error holds any of the command's output.
func (r *Reader) valueOf(id home.SecretID, entry keychain.Entry) (keychain.Secret, error) {
	if len(entry.Command) == 0 {
		return entry.Value, nil
	}
	output, err := r.run(entry.Command)
	if err != nil {
		return keychain.Secret{}, fmt.Errorf("the command of secret %s %w", id, err)
	}
	if entry.FirstLine {
		if end := bytes.IndexByte(output, '\n'); end >= 0 {
			output = output[:end+1]
		}
	}
	value, err := keychain.ReadSecret(bytes.NewReader(output))
	if err != nil {
		return keychain.Secret{}, fmt.Errorf("the command of secret %s gave nothing usable: %w", id, err)
	}
	return value, nil
}

func (r *Reader) run(args []string) ([]byte, error) {
	r.commands.RLock()
	defer r.commands.RUnlock()
	ctx, cancel := context.WithTimeout(r.closing, commandPatience)
	defer cancel()
	var output cappedBuffer
	command := approval.UserProgram(ctx, args)
	command.Stdout = &output
	err := command.Run()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("gave no value within %s; the user may need to unlock it", commandPatience)
	}
	// An agent that the command starts, such as gpg's, can keep the pipe open after the command has ended well.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, fmt.Errorf("failed (%w); the user can run it by hand to see why", err)
	}
	return output.data, nil
}

// A cappedBuffer stops a command whose output is far too long to be a secret.
type cappedBuffer struct{ data []byte }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if len(b.data) > 2*keychain.MaxSecretBytes {
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
