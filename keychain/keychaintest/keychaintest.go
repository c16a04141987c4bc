// Package keychaintest runs a real message bus and gnome-keyring for one test.
// It also has the few helpers that the tests of every package share.
package keychaintest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
)

// NoBus is an environment entry that keeps a process away from the user's own bus.
const NoBus = "DBUS_SESSION_BUS_ADDRESS=unix:path=/nonexistent/bus"

// T is the part of testing.TB that is used here, which the benchmark has too.
type T interface {
	Helper()
	Cleanup(func())
	Skip(args ...any)
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

// Missing skips the test for want of a real part, and fails it in CI.
func Missing(t T, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Need calls Missing unless every program is installed.
func Need(t T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, program+" is not installed")
		}
	}
}

// Stress skips a long stress run unless WARDEN_STRESS=1 is in the environment.
// It is not a flag, since `go test ./...` passes a flag to every package, and those that lack it would fail.
func Stress(t T) {
	t.Helper()
	if os.Getenv("WARDEN_STRESS") != "1" {
		t.Skip("this is a long stress run; set WARDEN_STRESS=1 to include it")
	}
}

// Eventually waits for done to hold, and fails the test after 30 seconds.
func Eventually(t T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(30 * time.Second)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Start runs cmd until the test ends, or stop is called.
func Start(t T, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Bus is a private session bus, in a scratch home that is also its runtime folder.
type Bus struct {
	Dir     string
	Address string
	Conn    *dbus.Conn
	t       T
}

const busConfig = `<busconfig>
	<type>session</type>
	<listen>%s</listen>
	<policy context="default">
		<allow own="*"/>
		<allow send_destination="*"/>
		<allow receive_sender="*"/>
	</policy>
</busconfig>`

// NewBus starts a bus that has no service folders, and so starts nothing by itself.
func NewBus(t T) *Bus {
	t.Helper()
	Need(t, "dbus-daemon")
	dir, err := os.MkdirTemp("", "bus") // The path of t.TempDir can be too long for a socket's.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	b := &Bus{Dir: dir, Address: "unix:path=" + filepath.Join(dir, "bus"), t: t}
	config := filepath.Join(dir, "bus.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, busConfig, b.Address), 0o600); err != nil {
		t.Fatal(err)
	}
	Start(t, b.Command("dbus-daemon", "--nofork", "--config-file="+config))
	Eventually(t, "the bus", func() bool {
		b.Conn, err = dbus.Connect(b.Address)
		return err == nil
	})
	t.Cleanup(func() { _ = b.Conn.Close() })
	return b
}

// Command returns a command that sees only this bus and its scratch home.
func (b *Bus) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + b.Dir,
		"XDG_RUNTIME_DIR=" + b.Dir,
		"DBUS_SESSION_BUS_ADDRESS=" + b.Address,
	}
	return cmd
}

// Serve starts cmd and waits until it owns name. stop ends it, and waits until the name is free.
func (b *Bus) Serve(name string, cmd *exec.Cmd) (stop func()) {
	b.t.Helper()
	owned := func() (yes bool) {
		_ = b.Conn.BusObject().Call("org.freedesktop.DBus.NameHasOwner", 0, name).Store(&yes)
		return yes
	}
	kill := Start(b.t, cmd)
	Eventually(b.t, name, owned)
	return func() {
		kill()
		Eventually(b.t, name+" to leave", func() bool { return !owned() })
	}
}

// Keyring is a running, unlocked gnome-keyring.
type Keyring struct {
	Process *os.Process
	Stop    func()
	bus     *Bus
}

// These are the names that the Secret Service has on the bus.
const (
	serviceName     = "org.freedesktop.secrets"
	servicePath     = dbus.ObjectPath("/org/freedesktop/secrets")
	loginCollection = servicePath + "/collection/login"
)

// StartKeyring starts gnome-keyring, with what an earlier one on this bus stored.
func (b *Bus) StartKeyring() *Keyring {
	b.t.Helper()
	Need(b.t, "gnome-keyring-daemon")
	cmd := b.Command("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	cmd.Stdin = strings.NewReader("password")
	stop := b.Serve(serviceName, cmd)
	Eventually(b.t, "the login keyring", func() bool {
		locked := true
		collection := b.Conn.Object(serviceName, loginCollection)
		_ = collection.StoreProperty("org.freedesktop.Secret.Collection.Locked", &locked)
		return !locked
	})
	return &Keyring{Process: cmd.Process, Stop: stop, bus: b}
}

// Lock locks the login keyring.
func (k *Keyring) Lock() {
	k.bus.t.Helper()
	service := k.bus.Conn.Object(serviceName, servicePath)
	call := service.Call("org.freedesktop.Secret.Service.Lock", 0, []dbus.ObjectPath{loginCollection})
	if call.Err != nil {
		k.bus.t.Fatal(call.Err)
	}
}

// Items counts what the login keyring holds.
func (k *Keyring) Items() int {
	k.bus.t.Helper()
	var found []dbus.ObjectPath
	collection := k.bus.Conn.Object(serviceName, loginCollection)
	call := collection.Call("org.freedesktop.Secret.Collection.SearchItems", 0, map[string]string{})
	if err := call.Store(&found); err != nil {
		k.bus.t.Fatal(err)
	}
	return len(found)
}
