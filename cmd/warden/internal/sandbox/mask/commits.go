package mask

import (
	"bytes"
	"path/filepath"
	"slices"
	"sync"

	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// commits knows which secrets git would show the command anyway. It is safe for concurrent use.
type commits struct {
	masker    Masker
	committed func(path string) ([]byte, bool)

	mu sync.Mutex
	// secrets are those in a file's committed version. They are nil if it has none.
	secrets map[string]map[string]bool
	// envFiles are by their folder.
	envFiles map[string][]string
}

func newCommits(m Masker, committed func(string) ([]byte, bool)) *commits {
	return &commits{
		masker:    m,
		committed: committed,
		secrets:   map[string]map[string]bool{},
		envFiles:  map[string][]string{},
	}
}

// hasSecret reports whether a secret is also one in the file's committed version. For a .env file those of the others
// in its folder count too, since a local database's password is copied from .env.example, and must keep working.
func (c *commits) hasSecret(path, secret string) bool {
	if c.secretsOf(path)[secret] {
		return true
	}
	if !isEnvFile(filepath.Base(path)) {
		return false
	}
	others := c.envFilesIn(filepath.Dir(path))
	return slices.ContainsFunc(others, func(other string) bool { return c.secretsOf(other)[secret] })
}

func (c *commits) envFilesIn(folder string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	paths, isKnown := c.envFiles[folder]
	if isKnown {
		return paths
	}
	entries, _ := nolink.ReadDir(folder)
	for _, entry := range entries {
		if isEnvFile(entry.Name()) {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	c.envFiles[folder] = paths
	return paths
}

func (c *commits) hasContent(path string, data []byte) bool {
	committed, ok := c.committed(path)
	return ok && bytes.Equal(committed, data)
}

func (c *commits) isTracked(path string) bool { return c.secretsOf(path) != nil }

func (c *commits) secretsOf(path string) map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	secrets, isKnown := c.secrets[path]
	if isKnown {
		return secrets
	}
	if data, ok := c.committed(path); ok {
		secrets = map[string]bool{}
		// A version that cannot be read vouches for nothing.
		masked, _ := c.masker.placedSecrets(formatOf(path), data)
		for secret := range masked {
			secrets[secret.text] = true
		}
	}
	c.secrets[path] = secrets
	return secrets
}
