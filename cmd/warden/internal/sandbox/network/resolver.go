package network

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// PlanResolver adds the files that send every lookup to the run's own DNS server. etc is the system's folder of
// settings. ownName is a further name of the loopback, or "".
//
// A file that the host lacks is left out. With no resolv.conf, every resolver asks 127.0.0.1 anyway.
func PlanResolver(plan *sandbox.Plan, etc, ownName string) {
	// With no search list, a short name stays as it is, and the host applies its own.
	replace(plan, filepath.Join(etc, "resolv.conf"), []byte("nameserver 127.0.0.1\nsearch .\n"))

	// The host's other entries are left out, since a connection to their addresses would not say which name was meant.
	hosts := "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
	if canExist(strings.ToLower(ownName)) {
		hosts += "127.0.0.1 " + ownName + "\n"
	}
	replace(plan, filepath.Join(etc, "hosts"), []byte(hosts))

	nsswitch := filepath.Join(etc, "nsswitch.conf")
	original, _ := os.ReadFile(nsswitch) // The default is files and DNS.
	if plain := withPlainHosts(original); !bytes.Equal(plain, original) {
		replace(plan, nsswitch, plain)
	}
}

// withPlainHosts takes out of nsswitch.conf the sources of host names that are services on the host, such as
// systemd-resolved and Avahi.
func withPlainHosts(nsswitch []byte) []byte {
	var plain []byte
	for line := range strings.Lines(string(nsswitch)) {
		database, sources, _ := strings.Cut(line, ":")
		if strings.TrimSpace(database) == "hosts" && !slices.Equal(strings.Fields(sources), []string{"files", "dns"}) {
			line = "hosts: files dns\n"
		}
		plain = append(plain, line...)
	}
	return plain
}

// replace shows content in place of the file that path leads to, even through folders that the sandbox hides.
func replace(plan *sandbox.Plan, path string, content []byte) {
	const why = "leads name lookups to Warden"
	var entries []sandbox.Entry
	resolved, err := plan.Resolve(path, func(link, target string) {
		if plan.Covering(link).Access == sandbox.Hidden {
			entries = append(entries, sandbox.Entry{Path: link, Access: sandbox.Link, Target: target, Why: why})
		}
	})
	if err != nil {
		return
	}
	plan.Add(entries...)
	plan.Add(sandbox.Entry{Path: resolved, Access: sandbox.Generated, Content: content, Why: why})
}
