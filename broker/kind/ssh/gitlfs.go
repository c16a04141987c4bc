package ssh

import (
	"cmp"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/broker/kind/ssh/internal/gitwire"
	"github.com/warden/warden/preset"
)

// serveLFS sends git-lfs to an HTTPS preset for the same forge, whose own rules then decide. The server is not asked,
// since its answer would be a credential.
func (c *gitCall) serveLFS() *preset.Refusal {
	if c.command.Service == gitwire.LFSTransfer {
		// git-lfs tries this first. It takes a failure to mean that the server is too old, and goes on.
		_, _ = fmt.Fprintln(c.Stderr, "warden: LFS is not served over SSH; it goes over HTTPS")
		c.Exit(1, "")
		return nil
	}
	// The alias may be the forge's usual name, as github.com is for ssh.github.com.
	p := c.presets[0]
	remote := cmp.Or(c.httpsRemote(p.Host, c.command.Path), c.httpsRemote(p.Alias, c.command.Path))
	if remote == "" {
		return c.reject(CommandNotAllowed.Refuse("LFS needs a preset for git over HTTPS at this forge, and the run " +
			"has none; ask the user for one. To clone without the large files, set GIT_LFS_SKIP_SMUDGE=1"))
	}
	// This fails only if the program has gone.
	_ = json.MarshalWrite(c.Stdout, map[string]string{"href": remote + "/info/lfs"})
	c.Exit(0, "")
	return nil
}

// explainNoShell answers `ssh -T git@HOST`, which is the usual test of a key, if a preset there is for git alone.
func (p *Rules) explainNoShell() *preset.Refusal {
	if !p.Git || p.asksForAnyCommand() || len(p.allowed)+len(p.reads) > 0 {
		return nil
	}
	return CommandNotAllowed.Refuse("preset %s serves git here, so clone, fetch and push need no key; there is no "+
		"shell. To test the login, run `git ls-remote %s@%s:OWNER/REPO`",
		preset.Loggable(p.name), preset.Loggable(p.User), preset.Loggable(p.Host))
}
