package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/preset"
)

// errRejected is a server's no to the credential.
var errRejected = errors.New("does not accept the credential")

// reach returns a way to h: through the jump host before it, or if there is none, wire itself.
func (h *hop) reach(ctx context.Context, wire net.Conn, before *ssh.Client) (net.Conn, error) {
	if before == nil {
		return wire, nil
	}
	way, err := before.DialContext(ctx, "tcp", h.address())
	if err != nil {
		return nil, fmt.Errorf("the jump host did not lead on to %s: %w", h.address(), err)
	}
	return way, nil
}

// logIn reaches h, checks its key, and only then offers the credential.
func (h *hop) logIn(
	ctx context.Context, wire net.Conn, before *ssh.Client, auth []ssh.AuthMethod,
) (*ssh.Client, error) {
	way, err := h.reach(ctx, wire, before)
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{
		User:              h.user,
		Auth:              auth,
		HostKeyAlgorithms: h.keys.algorithms(),
		HostKeyCallback:   h.verify,
	}
	client, channels, requests, err := ssh.NewClientConn(way, h.address(), config)
	if err != nil {
		return nil, h.explainLogin(err)
	}
	return ssh.NewClient(client, channels, requests), nil
}

func (h *hop) explainLogin(err error) error {
	mismatch, isMismatch := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	switch {
	case isMismatch && mismatch.What == "host key":
		return h.keyChanged("a key of another type")
	// The library has no error value for this.
	case errors.Is(err, errRejected) || strings.Contains(err.Error(), "ssh: unable to authenticate"):
		return fmt.Errorf("%s %w; a repeat will not help, so tell the user", h, errRejected)
	default:
		return fmt.Errorf("logging in to %s: %w", h, err)
	}
}

// authMethods are for one login. signers is the credential's way to get the keys for that host.
func authMethods(
	ctx context.Context, credential *sshkey.Credential, signers func(context.Context) ([]ssh.Signer, error),
) []ssh.AuthMethod {
	password, isPassword := credential.Password()
	if !isPassword {
		return []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) { return signers(ctx) })}
	}
	// A second try would count towards locking the account, and a second question may be for a new password.
	wasSent := false
	once := func() (string, error) {
		if wasSent {
			return "", errRejected
		}
		wasSent = true
		return password, nil
	}
	// Many servers take a password only as the answer to a question.
	answer := func(_, _ string, questions []string, echoes []bool) ([]string, error) {
		switch {
		case len(questions) == 0:
			return nil, nil
		case len(questions) == 1 && !echoes[0]:
			text, err := once()
			return []string{text}, err
		default:
			return nil, preset.SecretUnavailable.Refuse("the server asks for more than a password; tell the user")
		}
	}
	return []ssh.AuthMethod{ssh.PasswordCallback(once), ssh.KeyboardInteractive(answer)}
}
