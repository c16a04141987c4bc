package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/warden/warden/keychain/keychaintest"
)

// A user is a scratch folder with a Warden home in it, and the environment that leads there.
type user struct {
	*rig
	folder     string
	wardenHome string
	env        []string
}

// newUser takes the variable that names the user's session bus.
func (r *rig) newUser(busVariable string) user {
	folder, err := os.MkdirTemp(r.dir, "user")
	r.must(err)
	u := user{rig: r, folder: folder, wardenHome: filepath.Join(folder, "warden")}
	u.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + folder, "WARDEN_HOME=" + u.wardenHome, busVariable}
	return u
}

// newFileUser has the file store, and the preset "api".
func (r *rig) newFileUser() user {
	u := r.newUser(keychaintest.NoBus)
	u.runWarden("init", "--store", "file")
	u.addPreset("api", r.apiURL)
	return u
}

// newKeyringUser has a gnome-keyring of its own, and the preset "api".
func (r *rig) newKeyringUser() user {
	bus := keychaintest.NewBus(r)
	bus.StartKeyring()
	u := r.newUser("DBUS_SESSION_BUS_ADDRESS=" + bus.Address)
	u.addPreset("api", r.apiURL)
	return u
}

// addPreset adds a preset and a secret that are both called name.
func (u user) addPreset(name, baseURL string) {
	addSecret := u.warden("secret", "add", name)
	addSecret.Stdin = strings.NewReader(u.api.token)
	u.run(addSecret)
	u.runWarden("preset", "add", name, "--base-url", baseURL, "--auth-bearer", name,
		"--allowed-paths", `/user,/repos/[^/]+/[^/]+,/\d+`, "--denied-paths", "/admin(/.*)?",
		"--approval", "auto", "--confirm-auto", "--max-response-bytes", "20000000")
}

func (u user) warden(args ...string) *exec.Cmd {
	cmd := exec.Command(u.binary("warden"), args...)
	cmd.Env = u.env
	cmd.Dir = u.folder
	return cmd
}

// runWarden returns the command's stdout.
func (u user) runWarden(args ...string) string { return string(u.run(u.warden(args...))) }

// command runs warden to its end. Its only check is that warden succeeds.
func (u user) command(args ...string) contender {
	return func() func() {
		u.runWarden(args...)
		return func() {}
	}
}
