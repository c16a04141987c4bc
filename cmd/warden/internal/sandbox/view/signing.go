package view

import (
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
)

// All of a project's runs share the copies of the user's git config, and only some may have a key to sign with. So a
// copy includes its signing settings from files that exist only in such a run. git passes over a missing file.
const (
	signingFilePrefix = sandbox.Dir + "/git-"
	signingKeyFile    = signingFilePrefix + "signing-key"
	signersFile       = signingFilePrefix + "allowed-signers"
)

// Signing is what the system's, the user's and the project's git configs say of signing, whatever their conditions.
type Signing struct {
	// IsOn is set if git signs anything unasked.
	IsOn bool
	// UsesSSH is set if a config has git sign with SSH. By default it signs with GPG.
	UsesSSH bool
	// Keys are the values of user.signingKey. If the project has one, it is the only one.
	Keys []string

	// namesSigners is set if a config says whose signatures are good.
	namesSigners bool
	// switches are the user's entries that have git sign, by the file that stands for each.
	switches map[string]gitconfig.Entry
}

func (s *Signing) read(config *gitconfig.File) {
	s.IsOn = s.IsOn || config.Signs()
	s.namesSigners = s.namesSigners || len(config.Get(gitconfig.AllowedSigners)) > 0
	for _, format := range config.Get(gitconfig.SigningFormat) {
		s.UsesSSH = s.UsesSSH || format.Value == "ssh"
	}
	for _, key := range config.Get(gitconfig.SigningKey) {
		s.Keys = append(s.Keys, key.Value)
	}
}

// readProject reads the config of the project's own repository, which counts after the user's.
func (s *Signing) readProject(config *gitconfig.File) {
	if len(config.Get(gitconfig.SigningKey)) > 0 {
		s.Keys = nil
	}
	s.read(config)
}

// shownEntries returns the entries for the command's copy of one of the user's configs.
func (s *Signing) shownEntries(config *gitconfig.File) []gitconfig.Entry {
	shown := config.WithSigningAs(func(entry gitconfig.Entry) gitconfig.Entry {
		file := signingFilePrefix + string(entry.Key) + "-" + entry.Value
		s.switches[file] = entry
		return including(file)
	})
	if config.MentionsSigning() {
		shown = append(shown, including(signingKeyFile))
	}
	return shown
}

func including(file string) gitconfig.Entry { return gitconfig.Entry{Key: "include.path", Value: file} }

// KeepSigning has git sign what the user's configs say, in the way that settings say. signer is a line for a file of
// allowed signers. Without such a file, `git log --show-signature` would say that a signed commit has no signature.
func (v *View) KeepSigning(settings []gitconfig.Entry, signer string) {
	add := func(file string, content []byte) {
		v.Plan.Add(sandbox.Entry{Path: file, Access: sandbox.Generated, Content: content, Why: "has git sign"})
	}
	if !v.Signing.namesSigners {
		add(signersFile, []byte(signer+"\n"))
		settings = append(slices.Clip(settings), gitconfig.Entry{Key: gitconfig.AllowedSigners, Value: signersFile})
	}
	add(signingKeyFile, gitconfig.Format(settings))
	for file, entry := range v.Signing.switches {
		add(file, gitconfig.Format([]gitconfig.Entry{entry}))
	}
}
