package broker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/auth"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// SecretCall reads or writes one value. It has no way to bind a host or make a value revealable.
type SecretCall struct {
	Tool      string
	Name, Env string
	// Value is what the agent wrote, or nil.
	Value             *keychain.Secret
	Generate, Confirm bool
}

func (c SecretCall) writes() bool { return c.Tool != ToolGetSecret }

// A secretPermit always asks, and opens no window.
type secretPermit struct {
	SecretCall
	id     home.SecretID
	policy *home.Policy
}

func (p secretPermit) terms() terms {
	return terms{policy: p.policy, stamp: p.policy.SecretStamp(p.id), limit: 25 * time.Second}
}

func (p secretPermit) question(client Client) approval.Question {
	r := client.question()
	r.Secret, r.Env, r.Verb, r.Object, r.Stamp = p.id.Name, p.id.Env, p.Tool, p.id.Name, approval.Stamp{Policy: p.terms().stamp}
	source := map[bool]string{true: "a random value that the agent never sees", false: "a value that the agent gave"}[p.Generate]
	switch p.Tool {
	case ToolGetSecret:
		r.Effect = "The agent will see this secret's value."
	case ToolSetSecret:
		r.Effect = "Stores " + source + "."
	case ToolRotateSecret:
		r.Effect = "Replaces the value, for good, with " + source + "."
	case ToolDeleteSecret:
		r.Effect = "Deletes the value for good."
	}
	if p.writes() && p.id.Env == "" && len(p.policy.Envs()) > 0 {
		r.Effect += " It is the value for every environment."
	}
	if users := p.policy.Users(p.id.Name); p.writes() && len(users) > 0 {
		r.Effect += " These presets send it: " + strings.Join(users, ", ") + "."
	}
	var value [sha256.Size]byte
	if p.Value != nil {
		value = p.Value.Digest()
	}
	r.Fingerprint = sha256.Sum256(fmt.Append(nil, p.Tool, p.id, p.Generate, value))
	return r
}

// DoSecret runs get_secret or a write through the pipeline.
func (b *Broker) DoSecret(ctx context.Context, client Client, call SecretCall) Result {
	p, consent, refusal := authorize(ctx, b, client, func() (secretPermit, *preset.Refusal) { return b.checkSecret(client, call) })
	intent := b.secretIntent(client, call.Tool)
	intent.Secret, intent.Env = p.id.Name, p.id.Env
	intent.Decision, intent.Approval, intent.Via = consent.decision, consent.id, consent.via
	switch {
	case refusal != nil && call.writes():
		return b.refuse(intent, refusal.Code.Refuse("%s. Nothing was changed.", refusal.Reason))
	case refusal != nil:
		return b.refuse(intent, refusal)
	case call.writes():
		return b.writeSecret(p, intent)
	}
	var value keychain.Secret
	result := b.record(intent, true, func() (audit.Outcome, *preset.Refusal) {
		var err error
		if value, err = p.policy.ReadRevealable(p.id); err != nil {
			return audit.Outcome{}, explain("", err)
		}
		return audit.Outcome{}, nil
	})
	if result.Refusal != nil {
		return result
	}
	return Result{Body: auth.Disclose(value)}
}

// RejectSecret logs and answers a call whose arguments could not be read.
func (b *Broker) RejectSecret(client Client, tool string, cause error) Result {
	return b.refuse(b.secretIntent(client, tool), preset.InvalidRequest.Refuse("%v. Nothing was changed.", cause))
}

func (b *Broker) checkSecret(client Client, call SecretCall) (p secretPermit, refusal *preset.Refusal) {
	p.SecretCall = call
	badName := preset.CheckName(call.Name)
	if badName == nil {
		p.id.Name = call.Name // else it may be a token, and stays out of the log
	}
	if p.policy, refusal = b.secretPolicy(client, b.home.Unlocked); refusal != nil {
		return p, refusal
	}
	takesValue := call.Tool == ToolSetSecret || call.Tool == ToolRotateSecret
	switch {
	case call.writes() && !p.policy.Settings().MCP.AllowWrite:
		return p, WriteDisabled.Refuse("the user has not turned on mcp.allow_write")
	case call.writes() && !call.Confirm:
		return p, preset.InvalidRequest.Refuse("a write needs confirm: true")
	case badName != nil:
		return p, preset.InvalidRequest.Refuse(`name is up to 64 letters, digits, "_", "-" or ".", and does not look like a token`)
	case takesValue && call.Generate == (call.Value != nil):
		return p, preset.InvalidRequest.Refuse("give either value or generate: true")
	}
	if p.id.Env, refusal = client.ResolveEnv(p.policy, call.Env); refusal != nil {
		return p, refusal
	}
	if p.id.Env == "" && p.policy.Varies(call.Name) {
		return p, client.envRequired(p.policy, "secret "+call.Name)
	}
	_, plain := p.policy.Secret(home.SecretID{Name: call.Name})
	if plain && !p.policy.Varies(call.Name) {
		p.id.Env = "" // so set_secret cannot shadow it with a value for one environment
	}
	if call.writes() && p.id.Env == "" && len(client.Envs(p.policy)) < len(p.policy.Envs()) {
		return p, EnvNotAllowed.Refuse("a value with no environment serves them all, and mcp.allowed_envs or the project leaves you only %s", orNone(client.Envs(p.policy)))
	}
	return p, p.checkValue()
}

func (p secretPermit) checkValue() *preset.Refusal {
	switch info, exists := p.policy.Secret(p.id); {
	case p.Tool == ToolSetSecret && p.policy.CheckNew(p.id) != nil:
		return SecretExists.Refuse("secret %s already exists, and set_secret never overwrites; use rotate_secret", p.id)
	case p.Tool != ToolSetSecret && !exists:
		return SecretUnavailable.Refuse("there is no secret %s; list_secrets shows them", p.id)
	case p.Tool == ToolGetSecret && !info.Revealable:
		return NotRevealable.Refuse("the user has not made secret %s revealable; use it through a preset", p.id)
	case p.Tool == ToolDeleteSecret && p.policy.ShadowsPlain(p.id):
		return preset.InvalidRequest.Refuse("calls would then use the plain value of %s; only the user can do that", p.id.Name)
	case p.Tool == ToolRotateSecret && len(info.Command) > 0:
		return preset.InvalidRequest.Refuse("secret %s lives in the user's password manager, and is rotated there", p.id)
	default:
		return nil
	}
}

// writeSecret leaves the logging to the home, which records any change before it makes it.
func (b *Broker) writeSecret(p secretPermit, intent audit.Intent) Result {
	change := home.SecretChange{SecretID: p.id, ByAgent: &intent, Stamp: p.terms().stamp}
	if p.Generate {
		change.Value = keychain.NewSecret(home.NewToken())
		change.Describe = func(info *keychain.Info) { info.Revealable = false }
	} else if p.Value != nil {
		change.Value = *p.Value
	}
	apply := map[string]func(home.SecretChange) ([]string, error){
		ToolSetSecret: b.home.AddSecret, ToolRotateSecret: b.home.RotateSecret, ToolDeleteSecret: b.home.RemoveSecret,
	}[p.Tool]
	// The change's notes are for a person: they name presets that the client may not have.
	switch _, err := apply(change); {
	case errors.Is(err, audit.ErrUnwritable):
		return Result{Refusal: AuditUnavailable.Refuse("%v. Nothing was changed.", err)}
	case err != nil:
		return Result{Refusal: SecretUnavailable.Refuse("%v; list_secrets shows how things stand", err)}
	default:
		return Result{Body: fmt.Appendf(nil, "Done: %s %s.", p.Tool, p.id)}
	}
}
