package trust

import (
	"bytes"
	"encoding/asn1"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// systemKeystores are shared by the JDKs that the system's packages install.
var systemKeystores = []string{
	"/etc/ssl/certs/java/cacerts",           // Debian, Alpine, Arch
	"/etc/pki/java/cacerts",                 // Fedora
	"/var/lib/ca-certificates/java-cacerts", // SUSE
}

// storePassword is that of every JDK's roots.
const storePassword = "changeit"

// planJava replaces the keystores of the system, of JAVA_HOME and of the java on PATH.
func (p *planner) planJava() error {
	java := p.javaOnPath()
	ofPath := p.keystoresOf(filepath.Dir(filepath.Dir(java)))
	paths := append(p.underRoot(systemKeystores), p.keystoresOf(p.Getenv("JAVA_HOME"))...)
	for _, path := range p.replaceable(append(paths, ofPath...)) {
		if err := p.generateKeystore(path, readResolved(path)); err != nil {
			return err
		}
	}
	if java == "" || ofPath != nil {
		return nil
	}
	// That java is a version manager's shim, which may start any JDK. This reaches all, but each says so on stderr.
	path := filepath.Join(sandbox.Dir, "cacerts")
	p.Variables["JAVA_TOOL_OPTIONS"] = strings.TrimSpace("-Djavax.net.ssl.trustStore=" + path + " " +
		p.Getenv("JAVA_TOOL_OPTIONS"))
	return p.generateKeystore(path, nil)
}

// javaOnPath returns the program that PATH leads to, without links, or "".
func (p *planner) javaOnPath() string {
	for _, dir := range filepath.SplitList(p.Getenv("PATH")) {
		path := filepath.Join(dir, "java")
		if _, err := os.Lstat(path); err != nil {
			continue
		}
		if resolved, err := p.plan.Resolve(path, nil); err == nil {
			return resolved
		}
	}
	return ""
}

func (p *planner) keystoresOf(jdk string) []string {
	if !filepath.IsAbs(jdk) {
		return nil
	}
	return p.replaceable([]string{
		filepath.Join(jdk, "lib/security/cacerts"),
		filepath.Join(jdk, "jre/lib/security/cacerts"), // Java 8
	})
}

// generateKeystore shows at path the roots of original, with the run's added. Every JDK reads the format JKS, whichever
// its own file had. If original has none that can be read, the system's take their place.
func (p *planner) generateKeystore(path string, original []byte) error {
	store := keystore.New()
	certificates := certificatesIn(p.added)
	if store.Load(bytes.NewReader(original), []byte(storePassword)) != nil {
		store = keystore.New()
		roots := certificatesInPKCS12(original)
		if roots == nil {
			roots = certificatesIn(p.system)
		}
		certificates = append(certificates, roots...)
	}
	for i, der := range certificates {
		entry := keystore.TrustedCertificateEntry{
			CreationTime: time.Now(),
			Certificate:  keystore.Certificate{Type: "X.509", Content: der},
		}
		if err := store.SetTrustedCertificateEntry(fmt.Sprint("warden-", i), entry); err != nil {
			return err
		}
	}
	content := bytes.NewBuffer(make([]byte, 0, len(original)+2*len(p.added)))
	if err := store.Store(content, []byte(storePassword)); err != nil {
		return err
	}
	p.generate(path, content.Bytes())
	return nil
}

// x509Bag is the object identifier that comes before each certificate in PKCS #12.
var x509Bag = []byte{0x06, 0x0a, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x09, 0x16, 0x01}

// certificatesInPKCS12 reads the keystore of Java 18 and later, which has no password and no encryption.
func certificatesInPKCS12(file []byte) [][]byte {
	var certificates [][]byte
	for _, rest := range bytes.Split(file, x509Bag)[1:] {
		var der []byte
		if _, err := asn1.UnmarshalWithParams(rest, &der, "explicit,tag:0"); err == nil {
			certificates = append(certificates, der)
		}
	}
	return certificates
}
