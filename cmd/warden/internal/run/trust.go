package run

import (
	"os"
	"path/filepath"
	"slices"
)

const (
	// bundleFile has the run's authority with the system's roots, for programs whose variable replaces those.
	bundleFile = "ca-bundle.pem"
	// extraFile has it without them, for Node.js, whose variable adds to its own.
	extraFile = "ca-extra.pem"
)

// systemBundles are where systems keep their roots. Go reads them too, but does not give them out.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// trustFiles returns, by name, the files that make a program trust the run's authority.
func (r *run) trustFiles() (map[string][]byte, error) {
	configured, err := r.Policy.Certificates()
	if err != nil {
		return nil, err
	}
	inherited, _ := os.ReadFile(os.Getenv("NODE_EXTRA_CA_CERTS")) // Node.js goes on without it too.
	newline := []byte("\n")
	extra := slices.Concat(r.proxy.Authority(), configured, newline, inherited)
	return map[string][]byte{extraFile: extra, bundleFile: slices.Concat(extra, newline, systemRoots())}, nil
}

func systemRoots() []byte {
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, systemBundles...) {
		if roots, _ := os.ReadFile(path); len(roots) > 0 {
			return roots
		}
	}
	return nil
}

// withTrust adds to env what leads programs to the trust files in dir.
func withTrust(env []string, dir string) []string {
	env = with(env, filepath.Join(dir, bundleFile), "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
		"REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO")
	return with(env, filepath.Join(dir, extraFile), "NODE_EXTRA_CA_CERTS")
}
