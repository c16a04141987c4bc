// Package clientconfig sets OpenSSH's client up, inside a sandbox, for the servers that Warden stands in for.
//
// It works through the system's ssh_config. That reaches scp, sftp and git too, and leaves ~/.ssh to the user.
package clientconfig

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/warden/warden/broker/kind"
)

// A Login is one way to name a server to ssh. Its names must have been checked, since they are written unquoted.
type Login struct {
	User, Host string
	Port       int
}

// Address returns the host and port.
func (l Login) Address() string { return net.JoinHostPort(l.Host, strconv.Itoa(l.Port)) }

// Furnish has ssh trust hostKey for each of logins, and know their ports and users.
func Furnish(files kind.Files, logins []Login, hostKey ssh.PublicKey) {
	var hosts, addresses []string
	for _, login := range logins {
		for _, login.Host = range namesOf(login.Host) {
			hosts = append(hosts, login.Host)
			addresses = append(addresses, login.Address())
		}
	}
	line := knownhosts.Line(addresses, hostKey) + "\n"
	const why = "has the host key of Warden's SSH server"
	known, _ := files.Read(systemKnownHosts) // Most systems have none.
	known = append([]byte(line), known...)
	knownHosts := files.Add("ssh_known_hosts", known, why)

	// ssh is content if any of its files has the key, so a host's real key in another does no harm.
	settings := defaults(logins) + fmt.Sprintf(trust, strings.Join(hosts, ","), knownHosts)
	for _, path := range systemConfigs() {
		if original, isShown := files.Read(path); isShown {
			files.Replace(path, append([]byte(settings), original...), "leads ssh to the SSH presets")
		}
	}
	// This one serves `ssh -F`, which reads none of those settings.
	files.Replace(systemKnownHosts, known, why)
}

const systemKnownHosts = "/etc/ssh/ssh_known_hosts"

const trust = `Match host %s
  GlobalKnownHostsFile %s
  CheckHostIP no
  ProxyCommand none
Match all
`

// namesOf returns all the names by which a program reaches host.
func namesOf(host string) []string {
	if address, _ := netip.ParseAddr(host); host == "localhost" || address.IsLoopback() {
		return []string{host, "localhost", "127.0.0.1", "::1"}
	}
	return []string{host}
}

// defaults gives each host its port and user, unless its logins differ in them. Then the program must say which.
func defaults(logins []Login) string {
	var text strings.Builder
	for _, login := range logins {
		others := slices.DeleteFunc(slices.Clone(logins), func(other Login) bool { return other.Host != login.Host })
		fmt.Fprintf(&text, "Match originalhost %s\n", login.Host) // Unlike Host, this takes any case.
		if !slices.ContainsFunc(others, func(other Login) bool { return other.Port != login.Port }) {
			fmt.Fprintf(&text, "  Port %d\n", login.Port)
		}
		if !slices.ContainsFunc(others, func(other Login) bool { return other.User != login.User }) {
			fmt.Fprintf(&text, "  User %s\n", login.User)
		}
	}
	return text.String()
}

// systemConfigs returns where the system's ssh, and any other on PATH, may have its settings.
func systemConfigs() []string {
	paths := []string{"/etc/ssh/ssh_config", "/usr/etc/ssh/ssh_config"}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		program := filepath.Join(dir, "ssh")
		// Each run's start pays for this loop, and most folders have no ssh.
		if _, err := os.Lstat(program); err != nil {
			continue
		}
		program, err := filepath.EvalSymlinks(program)
		if err != nil {
			continue
		}
		// A package manager keeps the settings beside the link to the program, or beside the program itself.
		for _, bin := range []string{dir, filepath.Dir(program)} {
			paths = append(paths, filepath.Join(bin, "../etc/ssh_config"), filepath.Join(bin, "../etc/ssh/ssh_config"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

const maxIncludeDepth = 4

// CopyIncluded replaces each file that the system's settings include with a copy. ssh gives up at one that is neither
// the user's nor root's, and in a sandbox root's files seem to be nobody's.
func CopyIncluded(files kind.Files) {
	for _, path := range systemConfigs() {
		if config, isShown := files.Read(path); isShown {
			copyIncluded(files, config, filepath.Dir(path), maxIncludeDepth)
		}
	}
}

func copyIncluded(files kind.Files, config []byte, dir string, depth int) {
	if depth == 0 {
		return
	}
	for _, path := range included(config, dir) {
		if content, isShown := files.Read(path); isShown {
			files.Replace(path, content, "has an owner that ssh accepts")
			copyIncluded(files, content, dir, depth-1)
		}
	}
}

func included(config []byte, dir string) []string {
	var paths []string
	for line := range strings.Lines(string(config)) {
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n=\"", r) })
		if len(words) == 0 || !strings.EqualFold(words[0], "Include") {
			continue
		}
		for _, pattern := range words[1:] {
			if !filepath.IsAbs(pattern) {
				pattern = filepath.Join(dir, pattern)
			}
			matches, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
			paths = append(paths, matches...)
		}
	}
	return paths
}
