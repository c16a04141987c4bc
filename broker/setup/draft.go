// Package setup runs the parts of a kind's Setup, for the commands with which a person adds a preset or a secret.
// It writes nothing but log entries. The caller stores what it returns.
package setup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/broker/home"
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
	// isTyped is set if the file names its type.
	isTyped bool
	// values holds what has been read, so that a secret's command runs once.
	values map[home.SecretID]string
}

// NewDraft starts from data, the file of the preset called name.
func NewDraft(h *home.Home, policy *home.Policy, name string, data []byte, person Person) (*Draft, error) {
	file, err := tomlfile.Open(name+".toml", data)
	if err != nil {
		return nil, err
	}
	d := &Draft{Person: person, home: h, policy: policy, name: name, file: file, kind: h.Kinds[0]}
	d.values = map[home.SecretID]string{}
	var shared struct {
		Type string `toml:"type"`
	}
	if d.Decode(&shared) != nil {
		d.kind = nil
	} else if shared.Type != "" {
		d.isTyped = true
		d.kind = h.Kinds.Find(strings.ToLower(strings.TrimSpace(shared.Type)))
	}
	return d, nil
}

// Complete has the kind add what the template and given, which the draft has already, leave open.
func (d *Draft) Complete(ctx context.Context, given []preset.Setting) error {
	if d.kind == nil {
		return nil
	}
	if err := d.findType(given); err != nil {
		return err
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

// findType gives a draft that names no type the one that its stored address is for.
func (d *Draft) findType(given []preset.Setting) error {
	isStoredAddress := func(key preset.Key) bool {
		isGiven := slices.ContainsFunc(given, func(s preset.Setting) bool { return s.Key == key.Name })
		return isGiven && key.Type == preset.SecretName && key.Role == preset.Address
	}
	var key string
	var tried []string
	for _, k := range d.home.Kinds {
		at := slices.IndexFunc(k.Keys, isStoredAddress)
		if d.isTyped || at < 0 || k.Setup.Fits == nil {
			continue
		}
		fits, err := k.Setup.Fits(d)
		if err != nil {
			return err
		}
		if fits {
			d.kind = k
			return d.Set("type", k.Type)
		}
		key = k.Keys[at].Name
		tried = append(tried, k.Type+"://")
	}
	if key == "" {
		return nil
	}
	return tomlfile.Errorf(key, "the secret must hold a URL that starts with %s", strings.Join(tried, " or "))
}

// checkGiven names the type that a flag is for, if that is not the draft's.
func (d *Draft) checkGiven(given []preset.Setting) error {
	for _, setting := range given {
		isKey := func(key preset.Key) bool { return key.Name == setting.Key }
		isFlag := func(key preset.Key) bool { return isKey(key) && key.Help != "" }
		var owners []string
		for _, k := range d.home.Kinds {
			if slices.ContainsFunc(k.Keys, isFlag) {
				owners = append(owners, k.Type)
			}
		}
		if len(owners) > 0 && !slices.ContainsFunc(d.kind.Keys, isKey) {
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
