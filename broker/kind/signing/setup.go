package signing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/sshkey"
	"github.com/warden/warden/preset"
)

// defaultWindow is in seconds. Without a window, a rebase would ask once for each commit.
const defaultWindow = 300

var setup = kind.Setup{Complete: complete, Prepare: prepare, ParseTarget: parseTarget, Diagnose: sshkey.Diagnose}

func parseTarget(text string) ([]string, error) {
	if !strings.EqualFold(strings.TrimSpace(text), target) {
		return nil, errors.New("must be " + target + " for a key that signs, or start with ssh:// for a server")
	}
	return []string{target}, nil
}

func prepare(value string, person kind.Person) (string, error) {
	if !sshkey.MayBeKey(value) {
		return "", errors.New("this is no private key, such as the content of ~/.ssh/id_ed25519")
	}
	if strings.Contains(value, "BEGIN PGP") {
		return "", errors.New("this is a GPG key, and Warden signs with SSH keys alone")
	}
	return sshkey.Prepare(value, person)
}

// complete pins the key: the one that was given, else the stored one, else git's own, else one of the agent's.
func complete(ctx context.Context, draft kind.Draft) error {
	if err := offerWindow(draft); err != nil {
		return err
	}
	var given sshkey.Source
	if err := draft.Decode(&given); err != nil {
		return err
	}
	if err := offerOwnSecret(draft, given.Secret); err != nil {
		return err
	}
	named := GitsKey(ctx, "")
	gitsKey := KeyNamed(named)
	takesGitsKey := given.SSHAgent && given.PublicKey == "" && gitsKey != nil
	if takesGitsKey {
		if err := pin(draft, gitsKey); err != nil {
			return err
		}
	}
	hints := sshkey.Hints{KeyFiles: []string{strings.TrimSuffix(sshkey.ExpandHome(named), ".pub")}}
	source, err := sshkey.Complete(ctx, draft, hints)
	switch {
	case err != nil:
		return err
	case takesGitsKey:
		return checkAgentHolds(ctx, draft, source)
	case source.PublicKey != "":
		return nil
	case !draft.Lacks(source.Secret):
		return pinStored(draft, source.Secret)
	case gitsKey != nil:
		return pin(draft, gitsKey)
	default:
		return fmt.Errorf("store the key first, with `warden secret add %s < FILE`", source.Secret)
	}
}

func offerWindow(draft kind.Draft) error {
	var given struct {
		Window *int `toml:"window"`
	}
	if err := draft.Decode(&given); err != nil || given.Window != nil {
		return err
	}
	return draft.Set("window", defaultWindow)
}

// offerOwnSecret is for a key that logs in already. A yes alone must not let it sign, since any program could give
// that. So the person stores the key again, under another name, which leaves the first secret as it is.
func offerOwnSecret(draft kind.Draft, secret string) error {
	own := secret + "_signing"
	isFree := preset.CheckName(own) == nil && draft.Lacks(own)
	if secret == "" || !isFree || !draft.IsBoundElsewhere(secret, preset.Target{Name: target}) {
		return nil
	}
	const format = "Secret %s is bound to a server, and may not sign. Give the key again, to be stored as %s?"
	if !draft.Confirm(fmt.Sprintf(format, secret, own)) {
		return nil
	}
	return draft.Set("secret", own)
}

func pin(draft kind.Draft, key ssh.PublicKey) error {
	draft.Say("The key to sign with: " + sshkey.Fingerprint(key))
	return draft.Set("public_key", sshkey.Line(key))
}

func pinStored(draft kind.Draft, secret string) error {
	value, err := draft.Secret(secret, preset.Target{Name: target})
	if err != nil {
		return err
	}
	signer, err := sshkey.ParsePrivate(value)
	if err != nil { // The parser's own words could quote the value.
		return fmt.Errorf("secret %s is no private SSH key that Warden can use; "+
			"enter it again with `warden secret rotate %[1]s < FILE`", secret)
	}
	return pin(draft, signer.PublicKey())
}

// checkAgentHolds catches a user whose git signs through another agent than the usual one, as with 1Password.
func checkAgentHolds(ctx context.Context, draft kind.Draft, source *sshkey.Source) error {
	const waysOn = "load it with ssh-add, name its agent with --agent-socket, or choose another with --public-key"
	conn, err := draft.Agent(ctx, sshkey.ExpandHome(source.AgentSocket))
	if err != nil {
		return fmt.Errorf("your ssh-agent cannot be reached: %w; start it, or name it with --agent-socket", err)
	}
	defer conn.Close()
	keys, err := agent.NewClient(conn).List()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(keys, func(key *agent.Key) bool { return sshkey.Line(key) == source.PublicKey }) {
		return errors.New("your ssh-agent does not hold git's user.signingKey; " + waysOn)
	}
	return nil
}
