package sshkey

import (
	"context"
	"errors"
	"io"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// Diagnose implements kind.Setup, for rules whose spec is or embeds a Source. It asks an agent only for its list.
func Diagnose(ctx context.Context, rules kind.Rules, openAgent kind.AgentOpener) error {
	spec, hasSource := rules.Spec().(interface{ source() *Source })
	if !hasSource || !spec.source().SSHAgent {
		return nil
	}
	_, err := (&Credential{source: spec.source(), session: agentOnly(openAgent)}).Signers(ctx)
	if _, lacksKey := errors.AsType[*preset.Refusal](err); lacksKey {
		return errors.New("your ssh-agent does not hold its key; load that with ssh-add")
	}
	if err != nil {
		return errors.New("your ssh-agent cannot be reached; start it, or set the preset's agent_socket")
	}
	return nil
}

func (s *Source) source() *Source { return s }

// agentOnly is an Access with no secrets.
type agentOnly kind.AgentOpener

func (agentOnly) Secret(context.Context, string) (string, error) { return "", errors.ErrUnsupported }

func (agentOnly) Learn(...string) {}

func (open agentOnly) Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	return open(ctx, socket)
}
