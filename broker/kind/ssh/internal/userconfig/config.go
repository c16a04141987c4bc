// Package userconfig reads what the user's own OpenSSH knows of a host: its configuration, and known_hosts.
// It is for set-up alone. A confirmed preset depends on none of these files.
package userconfig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warden/warden/broker/kind/sshkey"
)

// patience bounds the commands that a configuration's Match lines run.
const patience = 20 * time.Second

// Host is what the configuration says of one name. A field that it leaves at ssh's default is empty.
type Host struct {
	Name, User string
	Port       int
	// LocalUser is the account that ssh takes if User is empty.
	LocalUser string
	// Jumps are the entries of ProxyJump.
	Jumps           []string
	HasProxyCommand bool
	// KeyAlias is the name under which known_hosts has the host's key.
	KeyAlias string
	// IdentityFiles are those that are named for the host. Without any, ssh tries UsualIdentityFiles.
	IdentityFiles []string
	AgentSocket   string
	// KnownHostsFiles are the user's and the system's, and are set even by default.
	KnownHostsFiles []string
}

// UsualIdentityFiles returns the paths at which ssh looks for a key, with the likeliest first.
func UsualIdentityFiles() []string {
	var paths []string
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		paths = append(paths, sshkey.ExpandHome("~/.ssh/"+name))
	}
	return paths
}

// Resolve asks ssh what it would do for name, which must be a plain host name. login is "" unless it has been given.
// Where ssh is not installed, there is no configuration.
func Resolve(ctx context.Context, name, login string) (Host, error) {
	host := Host{Name: name, KnownHostsFiles: []string{sshkey.ExpandHome("~/.ssh/known_hosts")}}
	program, notInstalled := exec.LookPath("ssh")
	if notInstalled != nil {
		return host, nil // The name then stands for itself.
	}
	local, err := findAccount()
	if err != nil {
		return host, err
	}
	arguments := append(local.configArguments(), "-G")
	if login != "" {
		arguments = append(arguments, "-l", login)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append(arguments, "--", name)...) //nolint:gosec // No name is an option.
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if err != nil {
		reason := strings.TrimSpace(complaint.String())
		return host, fmt.Errorf("ssh cannot read its configuration (%w): %.400s", err, reason)
	}
	return local.parse(string(output)), nil
}

// An account is the local user. ssh takes their home from the system's list of accounts, and Warden from $HOME.
type account struct{ name, listedHome, home string }

func findAccount() (account, error) {
	listed, err := user.Current()
	if err != nil {
		return account{}, err
	}
	home, err := os.UserHomeDir()
	// Windows puts a domain before the name, and its ssh has the name in lower case.
	name := listed.Username[strings.LastIndex(listed.Username, `\`)+1:]
	return account{name: name, listedHome: filepath.Clean(listed.HomeDir), home: filepath.Clean(home)}, err
}

func (a account) configArguments() []string {
	if a.home == a.listedHome {
		return nil
	}
	config := filepath.Join(a.home, ".ssh", "config")
	if _, err := os.Stat(config); err != nil {
		config = os.DevNull
	}
	return []string{"-F", config}
}

func (a account) parse(output string) Host {
	h := Host{LocalUser: a.name}
	for line := range strings.Lines(output) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value != "none" {
			a.take(&h, key, value)
		}
	}
	tokens := strings.NewReplacer("%%", "%", "%d", a.home, "%h", h.Name, "%u", a.name)
	for i, file := range h.IdentityFiles {
		h.IdentityFiles[i] = a.path(tokens.Replace(file))
	}
	// ssh prints its own list where the configuration has none.
	isMissing := func(file string) bool { return !slices.Contains(h.IdentityFiles, file) }
	if !slices.ContainsFunc(UsualIdentityFiles(), isMissing) {
		h.IdentityFiles = nil
	}
	return h
}

func (a account) take(h *Host, key, value string) {
	switch key {
	case "hostname":
		h.Name = value
	case "user":
		if !strings.EqualFold(value, a.name) {
			h.User = value
		}
	case "port":
		if value != "22" {
			h.Port, _ = strconv.Atoi(value) // ssh has checked it.
		}
	case "proxyjump":
		h.Jumps = strings.Split(value, ",")
	case "proxycommand":
		h.HasProxyCommand = true
	case "hostkeyalias":
		h.KeyAlias = value
	case "identityfile":
		h.IdentityFiles = append(h.IdentityFiles, value)
	case "identityagent":
		if variable, isVariable := strings.CutPrefix(value, "$"); isVariable || value == "SSH_AUTH_SOCK" {
			value = os.Getenv(variable)
		}
		h.AgentSocket = a.path(value)
	case "userknownhostsfile", "globalknownhostsfile":
		for _, file := range splitPaths(value) {
			h.KnownHostsFiles = append(h.KnownHostsFiles, a.path(file))
		}
	}
}

// path places one of ssh's paths in the home that Warden has.
func (a account) path(path string) string {
	if rest, isListed := strings.CutPrefix(path, a.listedHome+"/.ssh/"); isListed {
		path = "~/.ssh/" + rest
	}
	return sshkey.ExpandHome(path)
}

// splitPaths parts a list that ssh prints with no quotes. A word that starts no path continues the one before it.
func splitPaths(list string) []string {
	var paths []string
	for word := range strings.SplitSeq(list, " ") {
		if len(paths) == 0 || filepath.IsAbs(word) || strings.HasPrefix(word, "~") {
			paths = append(paths, word)
		} else {
			paths[len(paths)-1] += " " + word
		}
	}
	return paths
}
