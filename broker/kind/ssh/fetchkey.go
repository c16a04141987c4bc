package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// keyAlgorithms ask a server for each of its keys in turn, with the one that ssh prefers first.
var keyAlgorithms = [][]string{
	{ssh.KeyAlgoED25519},
	{ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521},
	{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256},
}

// errSeen ends a handshake before any login.
var errSeen = errors.New("the host key has been seen")

// fetch returns a key that s shows. It prefers one with a given fingerprint, and then one of expected's types.
func (f *keyFinder) fetch(ctx context.Context, s *stop, through []*stop, expected hostKeys) (ssh.PublicKey, error) {
	if len(through) > 0 && f.draft.CanAsk() {
		// A template's file may have named the jump host, and the person has yet to review that.
		const format = "To see the host key of %s, Warden must log in to %s with %s. Go on?"
		if !f.draft.Confirm(fmt.Sprintf(format, s.address(), preset.Brief(jumpEntries(through)), f.source.Name())) {
			return nil, errors.New("no login was made")
		}
	}
	ctx, cancel := context.WithTimeout(ctx, loginTime)
	defer cancel()
	first, err := f.look(ctx, s, through, slices.Concat(expected.algorithms(), slices.Concat(keyAlgorithms...)))
	if err != nil || len(f.fingerprints) == 0 || f.hasFingerprintOf(first) {
		return first, err
	}
	for _, algorithms := range keyAlgorithms {
		if other, err := f.look(ctx, s, through, algorithms); err == nil && f.hasFingerprintOf(other) {
			return other, nil
		}
	}
	return first, nil
}

// look connects to s, and hangs up once that has proved which key it holds. Only jump hosts are logged in to.
func (f *keyFinder) look(ctx context.Context, s *stop, through []*stop, algorithms []string) (ssh.PublicKey, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wire, err := f.draft.Dial(ctx, slices.Concat(through, []*stop{s})[0].address())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = wire.Close() }) // All that is wanted has been read by then.
	var client *ssh.Client
	for _, jump := range through {
		credential, err := f.source.Read(ctx, draftAccess{f.draft, jump.target()})
		if err != nil {
			return nil, err
		}
		auth := authMethods(ctx, credential, credential.SignersOnTheWay)
		if client, err = jump.logIn(ctx, wire, client, auth); err != nil {
			return nil, err
		}
	}
	way, err := s.reach(ctx, wire, client)
	if err != nil {
		return nil, err
	}
	var shown ssh.PublicKey
	see := func(_ string, _ net.Addr, key ssh.PublicKey) error {
		shown = key
		return errSeen
	}
	config := &ssh.ClientConfig{HostKeyAlgorithms: algorithms, HostKeyCallback: see}
	_, _, _, err = ssh.NewClientConn(way, s.address(), config)
	switch {
	case errors.Is(err, errSeen):
		return shown, nil
	case ctx.Err() != nil:
		return nil, errors.New("no SSH server answered in time")
	default:
		return nil, err
	}
}

// draftAccess leads to the credential for one jump host.
type draftAccess struct {
	draft  kind.Draft
	target preset.Target
}

func (a draftAccess) Secret(_ context.Context, name string) (string, error) {
	return a.draft.Secret(name, a.target)
}

// Learn has nothing to do, since no output comes back.
func (draftAccess) Learn(...string) {}

func (a draftAccess) Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	return a.draft.AgentFor(ctx, socket, a.target)
}
