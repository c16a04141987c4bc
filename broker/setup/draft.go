// Package setup runs the parts of a kind's Setup, for the commands with which a person adds a preset or a secret.
// It writes nothing but log entries. The caller stores what it returns.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/dial"
	"github.com/warden/warden/broker/internal/secrets"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// Person is a kind.Person who can also type a secret.
type Person interface {
	kind.Person
	ReadSecret(name string) (keychain.Secret, error)
}

// Draft implements kind.Draft, which has the contract of most methods.
type Draft struct {
	Person
	// Options are the values of the flags that set no key, by name.
	Options map[string]string
	// Template is what a new preset starts from, if anything.
	Template preset.Template
	// Settings are those that the kind has made, and Entered are the secrets that the person has given.
	Settings []preset.Setting
	Entered  []home.SecretChange

	home   *home.Home
	policy *home.Policy
	name   string
	file   *tomlfile.File
	// kind is nil if the file names no known type, which parsing it will report.
	kind *kind.Kind
}

// NewDraft starts from data, the file of the preset called name.
func NewDraft(h *home.Home, policy *home.Policy, name string, data []byte, person Person) (*Draft, error) {
	file, err := tomlfile.Open(name+".toml", data)
	if err != nil {
		return nil, err
	}
	d := &Draft{Person: person, home: h, policy: policy, name: name, file: file, kind: h.Kinds[0]}
	var shared struct {
		Type string `toml:"type"`
	}
	if d.Decode(&shared) != nil {
		d.kind = nil
	} else if shared.Type != "" {
		d.kind = h.Kinds.Find(strings.ToLower(strings.TrimSpace(shared.Type)))
	}
	return d, nil
}

// Complete has the kind add what the template and given, which the draft has already, leave open.
func (d *Draft) Complete(ctx context.Context, given []preset.Setting) error {
	if d.kind == nil {
		return nil
	}
	if err := d.checkGiven(given); err != nil {
		return err
	}
	if err := d.checkOptions(); err != nil || d.kind.Setup.Complete == nil {
		return err
	}
	return d.kind.Setup.Complete(ctx, d)
}

// Trust has the kind look at its server again. If that leaves Settings empty, nothing has changed.
func (d *Draft) Trust(ctx context.Context) error {
	if d.kind == nil || d.kind.Setup.Trust == nil {
		return fmt.Errorf("preset %s keeps no key of its server", d.name)
	}
	if err := d.checkOptions(); err != nil {
		return err
	}
	return d.kind.Setup.Trust(ctx, d)
}

// checkGiven names the type that a flag is for, if that is not the draft's.
func (d *Draft) checkGiven(given []preset.Setting) error {
	for _, setting := range given {
		var owners []string
		for _, k := range d.home.Kinds {
			if slices.ContainsFunc(k.Keys, func(key preset.Key) bool { return key.Name == setting.Key }) {
				owners = append(owners, k.Type)
			}
		}
		if len(owners) > 0 && !slices.Contains(owners, d.kind.Type) {
			return tomlfile.Errorf(setting.Key, "is for --type %s, and this preset's type is %s",
				strings.Join(owners, " or "), d.kind.Type)
		}
	}
	return nil
}

func (d *Draft) checkOptions() error {
	for name := range d.Options {
		if !slices.ContainsFunc(d.kind.Setup.Options, func(option preset.Key) bool { return option.Name == name }) {
			return tomlfile.Errorf(name, "is not for a preset of type %s", d.kind.Type)
		}
	}
	return nil
}

// Decode implements kind.Draft.
func (d *Draft) Decode(into any) error { return d.file.DecodeKnown(into) }

// Set implements kind.Draft.
func (d *Draft) Set(key string, value any) error {
	d.Settings = append(d.Settings, preset.Setting{Key: key, Value: value})
	return d.file.Set(key, value)
}

// Option implements kind.Draft.
func (d *Draft) Option(name string) string { return d.Options[name] }

// Lacks implements kind.Draft.
func (d *Draft) Lacks(secret string) bool {
	_, isStored := d.policy.Secret(home.SecretID{Name: secret})
	_, isEntered := d.entered(secret)
	return !isStored && !isEntered && !d.policy.Varies(secret)
}

func (d *Draft) entered(secret string) (value keychain.Secret, found bool) {
	at := slices.IndexFunc(d.Entered, func(c home.SecretChange) bool { return c.Name == secret })
	if at < 0 {
		return value, false
	}
	return d.Entered[at].Value, true
}

// TokenHelp implements kind.Draft.
func (d *Draft) TokenHelp() string { return d.Template.Token }

// Enter implements kind.Draft.
func (d *Draft) Enter(secret, file string) error {
	id := home.SecretID{Name: secret}
	if err := errors.Join(preset.CheckName(secret), d.policy.CheckNew(id)); err != nil {
		return err
	}
	value, err := d.readValue(secret, file)
	if err != nil {
		return err
	}
	if value, err = secrets.Prepare(d.kind, value, d.Person); err != nil {
		return err
	}
	d.Entered = append(d.Entered, home.SecretChange{SecretID: id, Value: value})
	return nil
}

func (d *Draft) readValue(secret, path string) (keychain.Secret, error) {
	if path == "" {
		return d.ReadSecret(secret)
	}
	file, err := os.Open(path)
	if err != nil {
		return keychain.Secret{}, err
	}
	defer file.Close()
	return keychain.ReadSecret(file)
}

// Dial implements kind.Draft.
func (d *Draft) Dial(ctx context.Context, address string) (net.Conn, error) {
	certificates, err := d.policy.Certificates()
	if err != nil {
		return nil, err
	}
	settings := d.policy.Settings()
	network := dial.Network{Certificates: certificates, Proxy: settings.Proxy, NoProxy: settings.NoProxy}
	return dial.New(network).Dial(ctx, address)
}

// Secret implements kind.Draft.
func (d *Draft) Secret(name string, target preset.Target) (string, error) {
	if _, err := d.home.Unlocked(); err != nil {
		return "", err
	}
	intent := audit.Intent{
		Action: "preset.setup", Client: d.home.Actor, Actor: d.home.Actor,
		Preset: d.name, Secret: name, Target: target.Name,
	}
	if err := d.home.Log.Note(intent, audit.Outcome{}); err != nil {
		return "", err
	}
	if value, isEntered := d.entered(name); isEntered {
		return secrets.ReadEntered(value), nil
	}
	reader := secrets.NewReader(d.home)
	value, err := reader.ReadForSetup(d.policy, name, target)
	return value, errors.Join(err, reader.Close())
}

// Agent implements kind.Draft.
func (d *Draft) Agent(ctx context.Context, socket string) (io.ReadWriteCloser, error) {
	return openAgent(ctx, socket)
}
