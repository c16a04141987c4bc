package broker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// secretToolLimit is how long reading or writing a value can take, with a command or a slow keychain.
const secretToolLimit = 25 * time.Second

const nothingChanged = ". Nothing was changed."

// SecretCall reads or writes one value. It has no way to bind a host or make a value revealable.
type SecretCall struct {
	Tool      string
	Name, Env string
	// Value is what the agent wrote, or nil.
	Value             *keychain.Secret
	Generate, Confirm bool
}

func (c SecretCall) writes() bool { return c.Tool != ToolGetSecret }

// DoSecret runs get_secret or a write. Each always asks a person, and opens no window.
func (b *Broker) DoSecret(ctx context.Context, client Client, call SecretCall) Result {
	t := &secretTask{SecretCall: call, broker: b, client: client}
	// What is not a name may be a token, and stays out of the log.
	if preset.CheckName(call.Name) == nil {
		t.id.Name = call.Name
	}
	result := b.run(ctx, client, t)
	if result.Refusal != nil && call.writes() && !t.begun {
		result.Refusal = result.Refusal.Then(nothingChanged)
	}
	return result
}

// RejectSecret logs and answers a secret tool's call whose arguments could not be read.
func (b *Broker) RejectSecret(client Client, tool string, refusal *preset.Refusal) Result {
	return b.refuse(b.secretIntent(client, tool), refusal.Then(nothingChanged))
}

type secretTask struct {
	SecretCall
	broker *Broker
	client Client

	id     home.SecretID
	policy *home.Policy
	begun  bool
}

func (t *secretTask) intent() audit.Intent {
	intent := t.broker.secretIntent(t.client, t.Tool)
	intent.Secret = t.id.Name
	intent.Env = t.id.Env
	return intent
}

func (t *secretTask) check(policy *home.Policy) (plan, *preset.Refusal) {
	t.policy = policy
	for _, check := range []func() *preset.Refusal{t.checkArguments, t.chooseEnv, t.checkValue} {
		if refusal := check(); refusal != nil {
			return plan{}, refusal
		}
	}
	return plan{
		policy: policy, stamp: policy.SecretStamp(t.id), question: t.question,
		limit: secretToolLimit, durable: true, act: t.act,
	}, nil
}

func (t *secretTask) checkArguments() *preset.Refusal {
	if refusal := t.client.checkSecretTools(t.policy); refusal != nil {
		return refusal
	}
	takesValue := t.Tool == ToolSetSecret || t.Tool == ToolRotateSecret
	switch {
	case t.writes() && !t.policy.Settings().MCP.AllowWrite:
		return WriteDisabled.Refuse("the user has not turned on mcp.allow_write")
	case t.writes() && !t.Confirm:
		return preset.InvalidRequest.Refuse("a write needs confirm: true")
	case t.id.Name == "":
		return preset.InvalidRequest.Refuse(
			`name is up to 64 letters, digits, "_", "-" or ".", and does not look like a token`)
	case takesValue && t.Generate == (t.Value != nil):
		return preset.InvalidRequest.Refuse("give either value or generate: true")
	default:
		return nil
	}
}

// chooseEnv decides which of the secret's values is meant.
func (t *secretTask) chooseEnv() (refusal *preset.Refusal) {
	if t.id.Env, refusal = t.client.ResolveEnv(t.policy, t.Env); refusal != nil {
		return refusal
	}
	varies := t.policy.Varies(t.Name)
	if t.id.Env == "" && varies {
		return t.client.envRequired(t.policy, "secret "+t.Name)
	}
	// This keeps set_secret from shadowing a plain value with one for an environment.
	if _, hasPlain := t.policy.Secret(home.SecretID{Name: t.Name}); hasPlain && !varies {
		t.id.Env = ""
	}
	allowed := t.client.Envs(t.policy)
	if t.writes() && t.id.Env == "" && len(allowed) < len(t.policy.Envs()) {
		return EnvNotAllowed.Refuse("a value with no environment serves them all, "+
			"and mcp.allowed_envs or the project leaves you only %s", preset.Loggable(orNone(allowed)))
	}
	return nil
}

func (t *secretTask) checkValue() *preset.Refusal {
	info, exists := t.policy.Secret(t.id)
	id := preset.Loggable(t.id)
	switch {
	case t.Tool == ToolSetSecret && t.policy.CheckNew(t.id) != nil:
		return SecretExists.Refuse("secret %s already exists, and set_secret never overwrites; use rotate_secret", id)
	case t.Tool != ToolSetSecret && !exists:
		return preset.SecretUnavailable.Refuse("there is no secret %s; list_secrets shows them", id)
	case t.Tool == ToolGetSecret && !info.Revealable:
		return NotRevealable.Refuse("the user has not made secret %s revealable; use it through a preset", id)
	case t.Tool == ToolDeleteSecret && t.policy.ShadowsPlain(t.id):
		return preset.InvalidRequest.Refuse("calls would then use the plain value of %s; only the user can do that",
			preset.Loggable(t.id.Name))
	case t.Tool == ToolRotateSecret && len(info.Command) > 0:
		return preset.InvalidRequest.Refuse("secret %s lives in the user's password manager, and is rotated there", id)
	default:
		return nil
	}
}

func (t *secretTask) question() approval.Question {
	q := t.broker.newQuestion(t.client)
	q.Secret = t.id.Name
	q.Env = t.id.Env
	q.Verb = t.Tool
	q.Object = t.id.Name
	q.Effect = t.effect()
	q.Stamp = approval.Stamp{Policy: t.policy.SecretStamp(t.id)}
	var valueDigest [sha256.Size]byte
	if t.Value != nil {
		valueDigest = t.Value.Digest()
	}
	q.Fingerprint = sha256.Sum256(fmt.Appendf(nil, "%q %q %t %x", t.Tool, t.id.Key(), t.Generate, valueDigest))
	return q
}

// effect tells a person what their approval would do.
func (t *secretTask) effect() string {
	source := "a value that the agent gave"
	if t.Generate {
		source = "a random value that the agent never sees"
	}
	var effect string
	switch t.Tool {
	case ToolGetSecret:
		return "The agent will see this secret's value."
	case ToolSetSecret:
		effect = "Stores " + source + "."
	case ToolRotateSecret:
		effect = "Replaces the value, for good, with " + source + "."
	case ToolDeleteSecret:
		effect = "Deletes the value for good."
	}
	if t.id.Env == "" && len(t.policy.Envs()) > 0 {
		effect += " It is the value for every environment."
	}
	if users := t.policy.Users(t.id.Name); len(users) > 0 {
		effect += " These presets send it: " + strings.Join(users, ", ") + "."
	}
	return effect
}

func (t *secretTask) act(_ context.Context, given consent) (Result, audit.Outcome) {
	t.begun = true
	if t.writes() {
		return t.write(given), audit.Outcome{}
	}
	return t.disclose(given), audit.Outcome{}
}

func (t *secretTask) disclose(given consent) Result {
	value, err := t.broker.secrets.Disclose(t.policy, t.id)
	if err != nil {
		return Result{Refusal: explain(err)}
	}
	// This is the last look, since the keychain or a command may have waited long for a person.
	now, refusal := t.broker.check(t)
	if refusal != nil {
		return Result{Refusal: refusal}
	}
	if !given.covers(now) {
		refusal = preset.SecretUnavailable.Refuse("the secret or the lock changed after the user approved")
		return Result{Refusal: refusal}
	}
	return Result{Body: []byte(value)}
}

// write leaves the last look to the home, which takes it within its transaction.
func (t *secretTask) write(given consent) Result {
	change := home.SecretChange{SecretID: t.id, ApprovedAt: given.stamp}
	if t.Generate {
		change.Value = keychain.NewSecret(home.NewToken())
		change.Describe = func(info *keychain.Info) { info.Revealable = false }
	} else if t.Value != nil {
		change.Value = *t.Value
	}
	var err error
	switch h := t.broker.home; t.Tool {
	case ToolSetSecret:
		_, err = h.AddSecret(change)
	case ToolRotateSecret:
		_, err = h.RotateSecret(change)
	case ToolDeleteSecret:
		_, err = h.RemoveSecret(change)
	default:
		err = fmt.Errorf("%s is not a secret tool", t.Tool)
	}
	if err != nil {
		return Result{Refusal: preset.SecretUnavailable.Refuse("%v; list_secrets shows how things stand",
			preset.Loggable(err))}
	}
	return Result{Body: fmt.Appendf(nil, "Done: %s %s.", t.Tool, t.id)}
}
