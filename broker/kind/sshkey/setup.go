package sshkey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// listTime leaves a person time to unlock an agent that asks for that.
const listTime = time.Minute

// Hints are what the user's own configuration says of a credential.
type Hints struct {
	// KeyFiles are the paths of keys, private or public, with the likeliest first. They need not exist.
	KeyFiles    []string
	AgentSocket string
}

// Complete is the credential's part of a kind's set-up. It pins one key of an agent, or offers to store a key's file.
// It returns the source as the draft then has it.
func Complete(ctx context.Context, draft kind.Draft, hints Hints) (*Source, error) {
	s := &Source{}
	if err := draft.Decode(s); err != nil {
		return nil, err
	}
	if err := s.readPublicKeyFile(draft); err != nil {
		return nil, err
	}
	if err := s.Clean(); err != nil {
		return nil, err
	}
	if s.SSHAgent {
		return s, s.completeAgent(ctx, draft, hints)
	}
	if draft.Lacks(s.Secret) && draft.CanAsk() {
		return s, s.enter(draft, hints)
	}
	return s, nil
}

// readPublicKeyFile lets a person give a .pub file's path in place of its line.
func (s *Source) readPublicKeyFile(draft kind.Draft) error {
	if !strings.HasSuffix(s.PublicKey, ".pub") || isPublic(s.PublicKey) {
		return nil
	}
	line, err := readPublicKey(ExpandHome(s.PublicKey))
	if err != nil {
		return preset.AtKey("public_key", err)
	}
	s.PublicKey = line
	return draft.Set("public_key", line)
}

func readPublicKey(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	key := ParsePublic(string(text))
	if key == nil {
		return "", fmt.Errorf("%s holds no public key", path)
	}
	return Line(key), nil
}

// ExpandHome reads a path's leading "~/" as a shell does.
func ExpandHome(path string) string {
	rest, isInHome := strings.CutPrefix(path, "~/")
	home, err := os.UserHomeDir()
	if !isInHome || err != nil {
		return path
	}
	return filepath.Join(home, rest)
}

// enter asks where the secret is to come from. No file is read unless the person says so.
func (s *Source) enter(draft kind.Draft, hints Hints) error {
	if help := draft.TokenHelp(); help != "" {
		draft.Say("It needs " + help)
	}
	isPrivateFile := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Mode().IsRegular() && !strings.HasSuffix(path, ".pub")
	}
	if at := slices.IndexFunc(hints.KeyFiles, isPrivateFile); at >= 0 {
		if draft.Confirm(fmt.Sprintf("Store the key in %s as secret %s?", hints.KeyFiles[at], s.Secret)) {
			return draft.Enter(s.Secret, hints.KeyFiles[at])
		}
	}
	typed := draft.Ask("The private key's file, or just Enter to go on to a hidden prompt for a password or a key:")
	path := ExpandHome(strings.Trim(typed, `'"`))
	if _, err := os.Stat(path); path != "" && err != nil {
		return errors.New("there is no such file") // What was typed may be a password.
	}
	return draft.Enter(s.Secret, path)
}

// completeAgent writes down the agent's socket, since a client may start Warden with no SSH_AUTH_SOCK. It pins a key
// even if there is only one, so that a key which the agent gets later is not the preset's too.
func (s *Source) completeAgent(ctx context.Context, draft kind.Draft, hints Hints) error {
	socket := cmp.Or(s.AgentSocket, hints.AgentSocket, os.Getenv("SSH_AUTH_SOCK"))
	if socket != s.AgentSocket {
		s.AgentSocket = socket
		if err := draft.Set("agent_socket", socket); err != nil {
			return err
		}
	}
	if s.PublicKey != "" {
		return nil
	}
	keys, err := s.listAgentKeys(ctx, draft)
	if err != nil {
		return tomlfile.Errorf("ssh_agent", "%w; start the agent, or name its socket with --agent-socket", err)
	}
	key, err := chooseKey(draft, keys, hints)
	if err != nil {
		return err
	}
	draft.Say("It will use only this key of your agent: " + describe(key))
	s.PublicKey = Line(key)
	return draft.Set("public_key", s.PublicKey)
}

func (s *Source) listAgentKeys(ctx context.Context, draft kind.Draft) ([]*agent.Key, error) {
	ctx, cancel := context.WithTimeout(ctx, listTime)
	defer cancel()
	conn, err := draft.Agent(ctx, ExpandHome(s.AgentSocket))
	if err != nil {
		return nil, err
	}
	return agent.NewClient(conn).List()
}

func chooseKey(person kind.Person, keys []*agent.Key, hints Hints) (*agent.Key, error) {
	if len(keys) == 0 {
		return nil, errors.New("your ssh-agent holds no key; load one with ssh-add")
	}
	if len(keys) == 1 {
		return keys[0], nil
	}
	if len(hints.KeyFiles) == 1 {
		wanted, _ := readPublicKey(strings.TrimSuffix(hints.KeyFiles[0], ".pub") + ".pub") // It is only a hint.
		if at := slices.IndexFunc(keys, func(key *agent.Key) bool { return Line(key) == wanted }); at >= 0 {
			return keys[at], nil
		}
	}
	person.Say("Your ssh-agent holds several keys:")
	for i, key := range keys {
		person.Say(fmt.Sprintf("  %d  %s", i+1, describe(key)))
	}
	number, err := strconv.Atoi(person.Ask("Which one is this preset to use?"))
	if err != nil || number < 1 || number > len(keys) {
		return nil, errors.New("no key was chosen; give --public-key with its .pub file, or its line from `ssh-add -L`")
	}
	return keys[number-1], nil
}

func describe(key *agent.Key) string { return strings.TrimSpace(Fingerprint(key) + " " + key.Comment) }

// Fingerprint names a key for a person.
func Fingerprint(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }
