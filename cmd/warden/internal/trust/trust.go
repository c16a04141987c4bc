// Package trust makes a run's programs trust its authority, and the user's ca_file, beside the roots that they have.
package trust

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
)

// Roots are what a run adds, in PEM.
type Roots struct {
	// Authority is the run's own, or nil if Warden ends no TLS.
	Authority []byte
	// AuthorityHash is OpenSSL's hash of its name.
	AuthorityHash string
	// Configured are those of ca_file.
	Configured []byte
}

func (r Roots) pem() []byte { return slices.Concat(r.Authority, onlyCertificates(r.Configured)) }

// A variableFile is for the programs that carry roots of their own, or whose user has pointed them at others.
type variableFile struct {
	name      string
	variables []string
	// hasSystem is set if the variables replace a program's roots, and do not add to them.
	hasSystem bool
}

var variableFiles = []variableFile{
	{
		name:      "ca-bundle.pem",
		hasSystem: true,
		variables: []string{
			"SSL_CERT_FILE", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
			"REQUESTS_CA_BUNDLE", "PIP_CERT", "HTTPLIB2_CA_CERTS", "AWS_CA_BUNDLE",
			"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
		},
	},
	{name: "ca-extra.pem", variables: []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}},
}

// inherited returns the different files that the user's own variables name.
func (f variableFile) inherited(getenv func(string) string) []string {
	var paths []string
	for _, name := range f.variables {
		if getenv(name) == "" {
			continue
		}
		if path, err := filepath.Abs(getenv(name)); err == nil && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// systemBundles are where systems keep their roots. Go reads them too, but does not give them out.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",                // Debian, Alpine, Arch
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora
	"/etc/pki/tls/certs/ca-bundle.crt",                  // older Fedora
	"/etc/ssl/ca-bundle.pem",                            // SUSE
	"/etc/ssl/cert.pem",                                 // macOS, older Alpine
}

// Write puts the files for a run with no sandbox into dir, and returns the variables that lead to them.
func Write(roots Roots, dir string) (map[string]string, error) {
	variables := map[string]string{}
	if len(roots.pem()) == 0 {
		return variables, nil
	}
	for _, file := range variableFiles {
		content := roots.pem()
		for _, path := range file.inherited(os.Getenv) {
			inherited, _ := os.ReadFile(path) // Its programs would not have found it either.
			content = append(content, onlyCertificates(inherited)...)
		}
		if file.hasSystem {
			content = append(content, systemRoots()...)
		}
		path := filepath.Join(dir, file.name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return nil, err
		}
		for _, name := range file.variables {
			variables[name] = path
		}
	}
	return variables, nil
}

func systemRoots() []byte {
	for _, path := range systemBundles {
		if roots, _ := os.ReadFile(path); len(roots) > 0 {
			return roots
		}
	}
	return nil
}

// certificatesIn returns the certificates of a PEM file, in DER.
func certificatesIn(text []byte) [][]byte {
	var certificates [][]byte
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}

// onlyCertificates leaves out the rest of a PEM file, which may be a private key.
func onlyCertificates(text []byte) []byte {
	var kept []byte
	for _, der := range certificatesIn(text) {
		kept = append(kept, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return kept
}
