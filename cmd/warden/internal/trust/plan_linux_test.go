package trust

import (
	"bytes"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/keychain/keychaintest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// certificate returns PEM that stands for a certificate.
func certificate(name string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(name)}))
}

// A system is a scratch root, which the sandbox shows but for /hidden, and in which /project is writable.
type system struct {
	*testing.T
	root string
	plan *sandbox.Plan
	env  map[string]string
}

// newSystem makes files, which are given as "PATH", "PATH/" or "PATH -> TARGET". Each file has the system's roots.
func newSystem(t *testing.T, files ...string) *system {
	s := &system{T: t, root: t.TempDir(), plan: &sandbox.Plan{}, env: map[string]string{}}
	s.plan.Add(
		sandbox.Entry{Path: s.root, Access: sandbox.Read},
		sandbox.Entry{Path: s.root + "/hidden"},
		sandbox.Entry{Path: s.root + "/project", Access: sandbox.Write},
	)
	for _, file := range files {
		path, target, isLink := strings.Cut(file, " -> ")
		must(t, os.MkdirAll(filepath.Dir(s.root+path), 0o700))
		if isLink {
			must(t, os.Symlink(target, s.root+path))
		} else if !strings.HasSuffix(path, "/") {
			s.write(path, certificate("system"))
		}
	}
	return s
}

func (s *system) write(path, content string) {
	s.Helper()
	must(s.T, os.WriteFile(s.root+path, []byte(content), 0o600))
}

func (s *system) planWith(roots Roots) Planned {
	s.Helper()
	getenv := func(name string) string { return s.env[name] }
	planned, err := Plan(s.plan, Spec{Roots: roots, Root: s.root, Cache: s.root + "/hidden", Getenv: getenv})
	must(s.T, err)
	for _, folder := range planned.Folders {
		must(s.T, folder.Make())
	}
	return planned
}

var runsRoots = Roots{Authority: []byte(certificate("run")), AuthorityHash: "0123abcd"}

// entryAt returns the entry that a program finds at one of the system's paths.
func (s *system) entryAt(path string) sandbox.Entry {
	s.Helper()
	resolved, err := filepath.EvalSymlinks(s.root + path)
	must(s.T, err)
	return s.plan.Covering(resolved)
}

// fileOf returns what a variable leads to.
func (s *system) fileOf(planned Planned, variable string) string {
	entry := s.plan.Covering(planned.Variables[variable])
	if entry.Access == sandbox.Link {
		entry = s.plan.Covering(entry.Target)
	}
	return string(entry.Content)
}

// keystoreAt returns the sorted certificates of a keystore in the plan.
func (s *system) keystoreAt(entry sandbox.Entry) []string {
	s.Helper()
	store := keystore.New()
	must(s.T, store.Load(bytes.NewReader(entry.Content), []byte(storePassword)))
	var certificates []string
	for _, alias := range store.Aliases() {
		trusted, err := store.GetTrustedCertificateEntry(alias)
		must(s.T, err)
		certificates = append(certificates, string(trusted.Certificate.Content))
	}
	slices.Sort(certificates)
	return certificates
}

func TestEachSystemsLayout(t *testing.T) {
	layouts := map[string]struct {
		files, folders   []string
		bundle, keystore string
	}{
		"Debian": {
			files:    []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/certs/java/cacerts"},
			folders:  []string{"/etc/ssl/certs"},
			bundle:   "/etc/ssl/certs/ca-certificates.crt",
			keystore: "/etc/ssl/certs/java/cacerts",
		},
		"Alpine": {
			files: []string{
				"/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/certs/java/cacerts",
				"/etc/ssl/cert.pem -> certs/ca-certificates.crt",
			},
			folders:  []string{"/etc/ssl/certs"},
			bundle:   "/etc/ssl/cert.pem",
			keystore: "/etc/ssl/certs/java/cacerts",
		},
		"Fedora": {
			files: []string{
				"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/pki/ca-trust/extracted/java/cacerts",
				"/etc/pki/tls/certs/ca-bundle.crt -> ../../ca-trust/extracted/pem/tls-ca-bundle.pem",
				"/etc/pki/java/cacerts -> ../ca-trust/extracted/java/cacerts",
				"/etc/ssl/certs -> ../pki/tls/certs", "/etc/pki/ca-trust/source/anchors/",
			},
			folders:  []string{"/etc/ssl/certs", "/etc/pki/ca-trust/source/anchors"},
			bundle:   "/etc/pki/tls/certs/ca-bundle.crt",
			keystore: "/etc/pki/java/cacerts",
		},
		"Arch": {
			files: []string{
				"/etc/ca-certificates/extracted/tls-ca-bundle.pem", "/etc/ca-certificates/extracted/java-cacerts.jks",
				"/etc/ssl/certs/ca-certificates.crt -> ../../ca-certificates/extracted/tls-ca-bundle.pem",
				"/etc/ssl/certs/java/cacerts -> ../../../ca-certificates/extracted/java-cacerts.jks",
				"/etc/ca-certificates/trust-source/anchors/",
			},
			folders:  []string{"/etc/ssl/certs", "/etc/ca-certificates/trust-source/anchors"},
			bundle:   "/etc/ssl/certs/ca-certificates.crt",
			keystore: "/etc/ssl/certs/java/cacerts",
		},
		"SUSE": {
			files: []string{
				"/var/lib/ca-certificates/ca-bundle.pem", "/var/lib/ca-certificates/java-cacerts",
				"/var/lib/ca-certificates/pem/root.pem", "/etc/pki/trust/anchors/",
				"/etc/ssl/ca-bundle.pem -> ../../var/lib/ca-certificates/ca-bundle.pem",
				"/etc/ssl/certs -> ../../var/lib/ca-certificates/pem",
			},
			folders:  []string{"/etc/ssl/certs", "/etc/pki/trust/anchors"},
			bundle:   "/etc/ssl/ca-bundle.pem",
			keystore: "/var/lib/ca-certificates/java-cacerts",
		},
	}
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			s := newSystem(t, layout.files...)
			planned := s.planWith(runsRoots)
			want := certificate("run") + certificate("system")
			if string(s.entryAt(layout.bundle).Content) != want || s.fileOf(planned, "SSL_CERT_FILE") != want {
				t.Error("a bundle lacks the run's roots, or the system's")
			}
			if got := s.keystoreAt(s.entryAt(layout.keystore)); !slices.Equal(got, []string{"run", "system"}) {
				t.Errorf("the keystore has %q", got)
			}
			for _, folder := range layout.folders {
				copied := s.entryAt(folder).Source
				target, _ := os.Readlink(copied + "/0123abcd.0")
				before, _ := os.ReadDir(s.root + folder)
				after, _ := os.ReadDir(copied)
				if string(s.plan.Covering(target).Content) != certificate("run") || len(after) != len(before)+1 {
					t.Errorf("%s has %v", folder, after)
				}
			}
		})
	}
}

func TestAJDKInTheHomeKeepsItsOwnRoots(t *testing.T) {
	keychaintest.Need(t, "keytool")
	server := httptest.NewTLSServer(nil)
	server.Close()
	for _, format := range []string{"JKS", "PKCS12"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			s := newSystem(t, "/java/21/bin/java", "/java/21/lib/security/", "/java/current -> 21")
			s.env["PATH"] = s.root + "/java/current/bin"
			keytool := exec.Command("keytool", "-importcert", "-noprompt", "-storetype", format,
				"-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE", "-J-Dkeystore.pkcs12.macAlgorithm=NONE",
				"-storepass", storePassword, "-keystore", s.root+"/java/21/lib/security/cacerts")
			keytool.Stdin = bytes.NewReader(server.Certificate().Raw)
			must(t, keytool.Run())
			planned := s.planWith(runsRoots)
			got := s.keystoreAt(s.entryAt("/java/current/lib/security/cacerts"))
			if !slices.Equal(got, []string{string(server.Certificate().Raw), "run"}) {
				t.Errorf("the keystore has %q", got)
			}
			if options := planned.Variables["JAVA_TOOL_OPTIONS"]; options != "" {
				t.Errorf("Java would announce %q at each start", options)
			}
		})
	}
}

func TestAJDKBehindAShimIsReachedByAVariable(t *testing.T) {
	s := newSystem(t, "/etc/ssl/cert.pem", "/shims/java")
	s.env["PATH"] = s.root + "/shims"
	s.env["JAVA_TOOL_OPTIONS"] = "-Xmx1g"
	options := s.planWith(runsRoots).Variables["JAVA_TOOL_OPTIONS"]
	if options != "-Djavax.net.ssl.trustStore=/run/warden/cacerts -Xmx1g" {
		t.Errorf("the options are %q", options)
	}
	if got := s.keystoreAt(s.plan.Covering("/run/warden/cacerts")); !slices.Equal(got, []string{"run", "system"}) {
		t.Errorf("the keystore has %q", got)
	}
}

func TestTheUsersOwnRootsAreKeptWithoutTheirKey(t *testing.T) {
	s := newSystem(t, "/hidden/")
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")})
	s.write("/hidden/corp.pem", "\uFEFF"+strings.ReplaceAll(certificate("corp"), "\n", "\r\n")+string(key))
	s.env["NODE_EXTRA_CA_CERTS"] = s.root + "/hidden/corp.pem"
	if got := s.fileOf(s.planWith(Roots{}), "NODE_EXTRA_CA_CERTS"); got != certificate("corp") {
		t.Errorf("Node.js gets %q", got)
	}
}

func TestWhatARunHasPlantedIsNotRead(t *testing.T) {
	s := newSystem(t, "/hidden/other.pem", "/project/link.pem -> ../hidden/other.pem")
	must(t, unix.Mkfifo(s.root+"/project/pipe.pem", 0o600))
	s.env["NODE_EXTRA_CA_CERTS"] = s.root + "/project/link.pem"
	s.env["DENO_CERT"] = s.root + "/project/pipe.pem"
	if got := s.fileOf(s.planWith(runsRoots), "DENO_CERT"); got != certificate("run") {
		t.Errorf("Deno gets %q", got)
	}
}
