// Package setup runs the parts of a kind's Setup, for the commands with which a person adds a preset or a secret.
// It writes nothing but log entries. The caller stores what it returns.
package setup

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/dial"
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
	// IsUnreviewed is set if Template is a file that the person has yet to agree to.
	IsUnreviewed bool
	// Settings are those that the kind has made.
	Settings []preset.Setting
	// Entered are the new secrets that the person has given. Rewritten are stored ones that are to have another form.
	Entered, Rewritten []home.SecretChange

	home   *home.Home
	policy *home.Policy
	name   string
	file   *tomlfile.File
	// kind is nil if the file names no known type, which parsing it will report.
	kind *kind.Kind
	// judged names the stored secrets that the kind has seen.
	judged []string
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
