package keychaintest

import (
	"fmt"
	"sync"

	"github.com/godbus/dbus/v5"
	secretservice "github.com/zalando/go-keyring/secret_service"
)

const (
	promptPath = servicePath + "/prompt/1"
	noPrompt   = dbus.ObjectPath("/")
)

// PromptingKeyring stands in for KeePassXC, which needs a display. Its collection
// is unlocked, but it can ask a person before it gives out an item.
type PromptingKeyring struct {
	conn *dbus.Conn
	t    T

	mu    sync.Mutex
	items map[dbus.ObjectPath]item
	// guarded is the name of the item that needs a person, and asked is the item that the prompt is about.
	guarded string
	asked   dbus.ObjectPath
	showing bool
}

type item struct {
	attributes map[string]string
	value      []byte
}

func (i item) hasAttributes(wanted map[string]string) bool {
	for name, value := range wanted {
		if i.attributes[name] != value {
			return false
		}
	}
	return true
}

// StartPromptingKeyring starts a keyring that is empty, and guards nothing yet.
func (b *Bus) StartPromptingKeyring() *PromptingKeyring {
	b.t.Helper()
	conn, err := dbus.Connect(b.Address)
	if err != nil {
		b.t.Fatal(err)
	}
	k := &PromptingKeyring{conn: conn, t: b.t, items: map[dbus.ObjectPath]item{}}
	b.t.Cleanup(k.Quit)
	for name, methods := range map[string]map[string]any{
		"org.freedesktop.DBus.Properties":   {"Get": k.property},
		"org.freedesktop.Secret.Service":    {"OpenSession": k.openSession, "Unlock": k.unlock},
		"org.freedesktop.Secret.Session":    {"Close": func() *dbus.Error { return nil }},
		"org.freedesktop.Secret.Collection": {"SearchItems": k.search, "CreateItem": k.create},
		"org.freedesktop.Secret.Item":       {"GetSecret": k.secret},
		"org.freedesktop.Secret.Prompt":     {"Prompt": k.show},
	} {
		if err := conn.ExportSubtreeMethodTable(methods, servicePath, name); err != nil {
			b.t.Fatal(err)
		}
	}
	if _, err := conn.RequestName(serviceName, 0); err != nil {
		b.t.Fatal(err)
	}
	return k
}

// Quit leaves the bus, with no answer to a prompt that is showing.
func (k *PromptingKeyring) Quit() { _ = k.conn.Close() }

// Guard makes the item called name need a person, until one allows it.
func (k *PromptingKeyring) Guard(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.guarded = name
}

// AwaitPrompt returns once a prompt is showing.
func (k *PromptingKeyring) AwaitPrompt() {
	k.t.Helper()
	Eventually(k.t, "the keyring's prompt", k.IsPrompting)
}

// IsPrompting reports whether a prompt is showing.
func (k *PromptingKeyring) IsPrompting() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.showing
}

// Allow answers the prompt that is showing.
func (k *PromptingKeyring) Allow() {
	k.t.Helper()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.guarded = ""
	k.showing = false
	unlocked := dbus.MakeVariant([]dbus.ObjectPath{k.asked})
	if err := k.conn.Emit(promptPath, "org.freedesktop.Secret.Prompt.Completed", false, unlocked); err != nil {
		k.t.Fatal(err)
	}
}

// pathOf returns the object that a call is addressed to.
func pathOf(call dbus.Message) dbus.ObjectPath {
	return call.Headers[dbus.FieldPath].Value().(dbus.ObjectPath)
}

func (k *PromptingKeyring) property(call dbus.Message, _, name string) (dbus.Variant, *dbus.Error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	properties := map[string]any{
		"Collections": []dbus.ObjectPath{loginCollection},
		"Locked":      false,
		"Attributes":  k.items[pathOf(call)].attributes,
	}
	return dbus.MakeVariant(properties[name]), nil
}

func (k *PromptingKeyring) openSession(string, dbus.Variant) (dbus.Variant, dbus.ObjectPath, *dbus.Error) {
	return dbus.MakeVariant(""), servicePath + "/session/1", nil
}

func (k *PromptingKeyring) unlock(paths []dbus.ObjectPath) ([]dbus.ObjectPath, dbus.ObjectPath, *dbus.Error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	wanted, ok := k.items[paths[0]]
	if ok && wanted.attributes["username"] == k.guarded {
		k.asked = paths[0]
		return nil, promptPath, nil
	}
	return paths, noPrompt, nil
}

func (k *PromptingKeyring) show(string) *dbus.Error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.showing = true
	return nil
}

func (k *PromptingKeyring) search(wanted map[string]string) ([]dbus.ObjectPath, *dbus.Error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var found []dbus.ObjectPath
	for path, item := range k.items {
		if item.hasAttributes(wanted) {
			found = append(found, path)
		}
	}
	return found, nil
}

func (k *PromptingKeyring) create(
	properties map[string]dbus.Variant, secret secretservice.Secret, _ bool,
) (dbus.ObjectPath, dbus.ObjectPath, *dbus.Error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	attributes := properties["org.freedesktop.Secret.Item.Attributes"].Value().(map[string]string)
	path := dbus.ObjectPath(fmt.Sprintf("%s/%x", loginCollection, attributes["service"]+attributes["username"]))
	k.items[path] = item{attributes: attributes, value: secret.Value}
	return path, noPrompt, nil
}

func (k *PromptingKeyring) secret(call dbus.Message, session dbus.ObjectPath) (secretservice.Secret, *dbus.Error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	wanted := k.items[pathOf(call)]
	if wanted.attributes["username"] == k.guarded {
		return secretservice.Secret{}, dbus.NewError("org.freedesktop.Secret.Error.IsLocked", nil)
	}
	return secretservice.NewSecret(session, string(wanted.value)), nil
}
