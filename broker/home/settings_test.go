package home_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/broker/home"
)

func (s *scratch) set(key string, value any) {
	s.t.Helper()
	_, err := s.SetConfig(key, value)
	must(s.t, err)
}

func TestEditedSettingsCountOnlyOnceTheyAreConfirmed(t *testing.T) {
	s := newScratch(t)
	s.write(home.ConfigFile, "# mine\n[mcp]\nsecret_tools = true\n")
	expectError(t, s.policy().CheckSettings(), home.ErrUnconfirmed)
	_, err := s.SetConfig("no_proxy", "example.com")
	expectError(t, err, home.ErrUnconfirmed)
	expectEqual(t, s.policy().Settings().MCP.SecretTools, false)

	must(t, s.Confirm(s.review()))
	s.set("no_proxy", "example.com")
	must(t, s.policy().CheckSettings())
	expectEqual(t, s.policy().Settings().MCP.SecretTools, true)
	expectEqual(t, strings.Contains(s.read(home.ConfigFile), "# mine\n"), true)
}

func TestASettingsValueIsNotLoggedAndCanBeRemoved(t *testing.T) {
	s := newScratch(t)
	s.set("proxy", "http://me:password@proxy.example.com")
	expectEqual(t, strings.Contains(s.read("audit.jsonl"), "password"), false)
	s.set("proxy", nil)
	expectEqual(t, s.policy().Settings().Proxy, "")
}

func TestAnEmptyListOfEnvironmentsStaysEmpty(t *testing.T) {
	s := newScratch(t)
	expectEqual(t, s.policy().Settings().MCP.AllowedEnvs, nil)
	s.set("mcp.allowed_envs", []string{})
	expectEqual(t, s.policy().Settings().MCP.AllowedEnvs, []string{})
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	s := newScratch(t)
	for text, want := range map[string]string{
		"version = 2":                  "upgrade",
		"proxy = 'proxy.example.com'":  "must be a URL",
		"default_env = 'two words'":    "default_env",
		"ca_file = 'ca.pem'":           "absolute path",
		"approval.command = 'ask'":     "absolute path",
		"approval.command = [1]":       "list of strings",
		"mcp.allowed_envs = ['a', '']": "is empty",
		"prxy = 'x'":                   "prxy",
	} {
		s.write(home.ConfigFile, text)
		expectErrorText(t, s.review().Changes[0].Fault, want)
	}
}

func newCertificate(t *testing.T) string {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestOnlyTheCertificatesThatWereConfirmedAreTrusted(t *testing.T) {
	s := newScratch(t)
	path := filepath.Join(t.TempDir(), "ca.pem")
	confirmed := newCertificate(t)
	writeFile(t, path, confirmed)
	s.set("ca_file", path)

	another := newCertificate(t)
	writeFile(t, path, another)
	trusted, err := s.policy().Certificates()
	must(t, err)
	expectEqual(t, string(trusted), confirmed)
	_, err = s.SetConfig("no_proxy", "example.com")
	expectError(t, err, home.ErrUnconfirmed)

	s.write("confirmed/ca.pem", another)
	_, err = s.policy().Certificates()
	expectError(t, err, home.ErrUnconfirmed)
}
