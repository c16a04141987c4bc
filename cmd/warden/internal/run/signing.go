package run

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind/signing"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/cmd/warden/internal/gitsign"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
	"github.com/warden/warden/cmd/warden/internal/ui"
)

// A signer is a signing preset that the run may use.
type signer struct {
	name  string
	rules *signing.Rules
}

// hasKeyAmong reports whether any of these values of user.signingKey stands for the signer's key.
func (s signer) hasKeyAmong(values []string) bool {
	return slices.ContainsFunc(values, func(value string) bool {
		key := signing.KeyNamed(value)
		return key != nil && bytes.Equal(key.Marshal(), s.rules.Key().Marshal())
	})
}

// gitSettings point git at the signer's key, through binary. They leave it to the user's config what is signed.
func (s signer) gitSettings(binary string) []gitconfig.Entry {
	return []gitconfig.Entry{
		{Key: gitconfig.SigningFormat, Value: "ssh"},
		{Key: gitconfig.SigningProgram, Value: binary},
		{Key: gitconfig.SigningKey, Value: "key::" + sshkey.Line(s.rules.Key())},
	}
}

// chooseSigner returns the only signing preset, or else the only one whose key is among gitsKeys. It never guesses in
// whose name to sign.
func (r *run) chooseSigner(gitsKeys []string) (chosen signer, isChosen bool) {
	fitting := slices.Clone(r.signers)
	if len(fitting) > 1 {
		fitting = slices.DeleteFunc(fitting, func(s signer) bool { return !s.hasKeyAmong(gitsKeys) })
	}
	if len(fitting) != 1 {
		return signer{}, false
	}
	return fitting[0], true
}

// signersAreUnclear is for the user, if chooseSigner has chosen none of several.
func (r *run) signersAreUnclear() string {
	var names []string
	for _, s := range r.signers {
		names = append(names, s.name)
	}
	return fmt.Sprintf("Warden signs nothing in this run, since git's config does not single out one of the presets "+
		"%s. Set user.signingKey in the project, or leave the others out with --preset.", strings.Join(names, ", "))
}

func (r *run) serveSigner(s signer, listener net.Listener) (stop func()) {
	return signing.Serve(listener, r.broker.DoorFor(r.Client, signing.Kind), s.name, s.rules.Key())
}

// signWithoutSandbox serves a signing preset, if there is one, on a socket in dir. It returns env with git led there.
// The command keeps the user's own SSH_AUTH_SOCK.
func (r *run) signWithoutSandbox(env []string, dir string) (_ []string, stop func(), err error) {
	if len(r.signers) == 0 {
		return env, func() {}, nil
	}
	chosen, isChosen := r.chooseSigner([]string{signing.GitsKey(context.Background(), r.Client.Folder)})
	if !isChosen {
		ui.Say(r.signersAreUnclear())
		return env, func() {}, nil
	}
	binary, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	socket := filepath.Join(dir, "s") // A socket's path is short.
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, nil, fmt.Errorf("making the socket that git signs through: %w", err)
	}
	env = withGitSettings(with(env, socket, gitsign.SocketVariable), chosen.gitSettings(binary))
	return env, r.serveSigner(chosen, listener), nil
}
