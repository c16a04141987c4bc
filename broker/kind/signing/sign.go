package signing

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// A request is a program's wish for one signature.
type request struct {
	key   []byte
	flags agent.SignatureFlags
	// data is the text itself if isText is set, and else what a program has asked an agent to sign.
	data   []byte
	isText bool

	// signature is set by the grant's run.
	signature []byte
}

func (r *request) Describe() kind.Action { return kind.Action{Target: target, Verb: "sign"} }

// Check implements kind.Rules.
func (p *Rules) Check(asked kind.Request) (kind.Grant, *preset.Refusal) {
	r, isOurs := asked.(*request)
	if !isOurs {
		return nil, preset.InvalidRequest.Refuse("preset %s only signs for git", preset.Loggable(p.name))
	}
	if !bytes.Equal(r.key, p.key.Marshal()) {
		return nil, preset.InvalidRequest.Refuse("that is not the key of preset %s", preset.Loggable(p.name))
	}
	g := &grant{rules: p, request: r}
	var refusal *preset.Refusal
	if g.algorithm, refusal = p.algorithmFor(r.flags); refusal != nil {
		return nil, refusal
	}
	if r.isText {
		// Warden takes the hash itself, so the text that is shown is the text that is signed.
		g.envelope = envelopeOf(r.data)
		g.action = describeText(r.data)
	} else {
		if g.envelope, refusal = parseEnvelope(r.data); refusal != nil {
			return nil, refusal
		}
		g.action = describeHash(g.envelope)
	}
	g.action.Target = target
	g.action.Verb = "sign"
	g.action.Exact = hex.EncodeToString(g.envelope.bytes())
	// A commit that is made again has another time in it, so a late answer would fit no repeat.
	g.action.NeedsCaller = true
	g.action.Approval = p.approval
	g.action.Rule = "the namespace git"
	return g, nil
}

// algorithmFor returns the form of signature that flags ask of the key. With no flag, RSA would use SHA-1.
func (p *Rules) algorithmFor(flags agent.SignatureFlags) (string, *preset.Refusal) {
	switch {
	case p.keyType() != ssh.KeyAlgoRSA:
		return p.keyType(), nil
	case flags&agent.SignatureFlagRsaSha512 != 0:
		return ssh.KeyAlgoRSASHA512, nil
	case flags&agent.SignatureFlagRsaSha256 != 0:
		return ssh.KeyAlgoRSASHA256, nil
	default:
		return "", preset.InvalidRequest.Refuse("an RSA key signs with SHA-2 alone")
	}
}

// A grant is one signature of an envelope.
type grant struct {
	rules     *Rules
	request   *request
	action    kind.Action
	envelope  envelope
	algorithm string
}

func (g *grant) Action() kind.Action { return g.action }

func (g *grant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	credential, err := g.rules.source.Read(ctx, session)
	if err != nil {
		return kind.Outcome{}, err
	}
	signers, err := credential.Signers(ctx)
	if err != nil {
		return kind.Outcome{}, err
	}
	signature, err := g.sign(signers[0])
	if err != nil {
		return kind.Outcome{}, err
	}
	// An agent may have waited long for a person's touch, and a signature cannot be called back.
	if err := session.LastLook(); err != nil {
		return kind.Outcome{}, err
	}
	g.request.signature = ssh.Marshal(signature)
	return kind.Outcome{Streamed: len(g.request.signature)}, nil
}

// sign returns only a signature that holds, since a faulty one can give an RSA key away.
func (g *grant) sign(signer ssh.Signer) (*ssh.Signature, error) {
	chooser, canChoose := signer.(ssh.AlgorithmSigner)
	if !canChoose {
		return nil, errors.New("the key cannot sign with " + g.algorithm)
	}
	data := g.envelope.bytes()
	signature, err := chooser.SignWithAlgorithm(rand.Reader, data, g.algorithm)
	if err != nil {
		return nil, err
	}
	if signature.Format != g.algorithm || g.rules.key.Verify(data, signature) != nil {
		return nil, errors.New("the key made no valid signature with " + g.algorithm)
	}
	return signature, nil
}
