package run

import (
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/cmd/warden/internal/gitsign"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// planSigning leads git to a signing preset, or tells the user why what they sign outside is not signed inside.
func (s *sandboxed) planSigning() error {
	const wayOn = "`warden preset add signing --type signing --ssh-agent`, or --secret NAME for a stored key"
	own := s.view.Signing
	chosen, isChosen := s.chooseSigner(own.Keys)
	switch {
	case isChosen:
		s.signWith(chosen)
	case len(s.signers) > 0:
		s.warn("%s", s.signersAreUnclear())
	case own.IsOn && own.UsesSSH:
		s.notice("Commits and tags from the sandbox are not signed, since this run has no signing preset. "+
			"To add one, run %s.", wayOn)
	case own.IsOn:
		s.notice("Commits and tags from the sandbox are not signed, since Warden cannot sign with GPG. "+
			"To have them signed with an SSH key, run %s.", wayOn)
	}
	return nil
}

func (s *sandboxed) signWith(chosen signer) {
	own := s.view.Signing
	switch {
	case own.IsOn && !own.UsesSSH:
		s.notice("Warden cannot sign with GPG, so git in the sandbox signs with the SSH key of preset %s.", chosen.name)
	case len(own.Keys) > 0 && !chosen.hasKeyAmong(own.Keys):
		s.notice("git in the sandbox signs with the key of preset %s, which is not your user.signingKey.", chosen.name)
	}
	s.signer = &chosen
	settings := chosen.gitSettings(s.binary)
	// The variable counts after the project's config. The files serve a program that clears git's environment.
	s.view.KeepSigning(settings, "preset-"+chosen.name+" "+sshkey.Line(chosen.rules.Key()))
	s.git.finder.ShowSigning()
	s.env = withGitSettings(without(s.env, gitsign.SocketVariable), settings)
	s.env = with(s.env, sandbox.SigningSocket, "SSH_AUTH_SOCK")
}

// serveSigning serves the socket that git signs through, if the run has a signer.
func (s *sandboxed) serveSigning() (stop func(), err error) {
	if s.signer == nil {
		return func() {}, nil
	}
	listener, err := s.box.Listen(sandbox.SigningSocket)
	if err != nil {
		return nil, err
	}
	return s.serveSigner(*s.signer, listener), nil
}
