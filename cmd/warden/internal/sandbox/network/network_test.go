package network

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTheHostsOwnNames(t *testing.T) {
	hosts := filepath.Join(t.TempDir(), "hosts")
	writeFile(t, hosts, "127.0.0.1\tApp.test named.test # comment.test\r\n::1 app.test\n\n10.0.0.5 git.corp\n")
	names := NewNames(hosts, []string{"localhost", "named.test"})
	leadsTo := map[string]string{
		"localhost":    "127.0.0.1 ::1 ",
		"a.localhost":  "127.0.0.1 ::1 ",
		"app.test":     "127.0.0.1 ::1 ",
		"named.test":   "named.test ",
		"git.corp":     "git.corp ",
		"comment.test": "comment.test ",
	}
	for name, want := range leadsTo {
		got := ""
		for _, address := range names.Lookup(name) {
			got += names.Host(address) + " "
		}
		if got != want {
			t.Errorf("%s leads to %q, want %q", name, got, want)
		}
	}
}

func TestAFullTableKeepsItsNamesAndTakesNoMore(t *testing.T) {
	names := NewNames("", []string{"preset.test"})
	standIns := netip.MustParsePrefix("198.18.0.0/15")
	for i := range maxNames - 1 {
		name := fmt.Sprint("n", i)
		if address := names.Lookup(name)[0]; !standIns.Contains(address) || names.Host(address) != name {
			t.Fatalf("%s has %s", name, address)
		}
	}
	if names.Lookup("more.test") != nil || names.Lookup("n0") == nil || names.Lookup("preset.test") == nil {
		t.Error("a new name has an address, or an old one has none")
	}
}

func query(t testing.TB, name string, kind dnsmessage.Type) []byte {
	t.Helper()
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name), Type: kind, Class: dnsmessage.ClassINET}
	packet, err := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	if err != nil {
		t.Fatal(err)
	}
	return packet
}

func TestWhatTheDNSServerAnswers(t *testing.T) {
	cases := []struct {
		name    string
		kind    dnsmessage.Type
		code    dnsmessage.RCode
		records int
	}{
		{"_a-1.TEST.", dnsmessage.TypeA, dnsmessage.RCodeSuccess, 1},
		{"a.test.", dnsmessage.TypeAAAA, dnsmessage.RCodeSuccess, 0},
		{"localhost.", dnsmessage.TypeAAAA, dnsmessage.RCodeSuccess, 1},
		{"a.test.", dnsmessage.TypeHTTPS, dnsmessage.RCodeSuccess, 0},
		{"a.test.", dnsmessage.TypeSRV, dnsmessage.RCodeNotImplemented, 0},
		{"1.1.18.198.in-addr.arpa.", dnsmessage.TypePTR, dnsmessage.RCodeNameError, 0},
		{"a.invalid.", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0},
		{"a\r\nHost: b.test.", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0},
		{"user@a.test.", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0},
		{".", dnsmessage.TypeA, dnsmessage.RCodeNameError, 0},
	}
	names := NewNames("", nil)
	for _, c := range cases {
		reply, err := names.reply(query(t, c.name, c.kind))
		if err != nil || reply.RCode != c.code || len(reply.Answers) != c.records {
			t.Errorf("%q %v: %v, %d records, %v", c.name, c.kind, reply.RCode, len(reply.Answers), err)
		}
	}
	whole := query(t, "a.test.", dnsmessage.TypeA)
	for size := range len(whole) {
		if _, err := names.reply(whole[:size]); err == nil {
			t.Errorf("%d bytes of a query are answered", size)
		}
	}
}

func TestWhichTargetALoopbackAddressMeans(t *testing.T) {
	targets := []Target{{"db.test", 1}, {"127.0.0.1", 2}, {"::1", 2}, {"localhost", 3}, {"127.0.0.1", 4}}
	leadsTo := map[string]string{
		"127.0.0.1:1": "",
		"127.0.0.1:2": "127.0.0.1:2",
		"[::1]:2":     "[::1]:2",
		"[::1]:3":     "localhost:3",
		"[::1]:4":     "127.0.0.1:4",
		"127.0.0.1:5": "",
	}
	for to, want := range leadsTo {
		if got := loopbackTarget(targets, netip.MustParseAddrPort(to)); got != want {
			t.Errorf("%s leads to %q, want %q", to, got, want)
		}
	}
}
