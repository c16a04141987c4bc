package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// authorityFile holds the run's authority alone.
const authorityFile = sandbox.Dir + "/ca.pem"

// systemFolders hold a file for each root. OpenSSL finds one by the hash of its name, and p11-kit, which serves
// GnuTLS and NSS, reads them all.
var systemFolders = []string{
	"/etc/ssl/certs",
	"/etc/pki/tls/certs",                        // Fedora
	"/var/lib/ca-certificates/openssl",          // SUSE
	"/etc/pki/ca-trust/source/anchors",          // Fedora's p11-kit
	"/etc/ca-certificates/trust-source/anchors", // Arch's
	"/etc/pki/trust/anchors",                    // SUSE's
}

// A FolderCopy is a system's folder of roots, with one more link, to authorityFile. Hundreds of entries take too long
// to make at each start, so it is kept for as long as the folder stays the same.
type FolderCopy struct {
	from, to string
	link     string
}

func (p *planner) planFolders() {
	if p.Roots.Authority == nil {
		return
	}
	p.generate(authorityFile, p.Roots.Authority)
	for _, folder := range p.replaceable(p.underRoot(systemFolders)) {
		link := p.Roots.AuthorityHash + ".0"
		version, err := versionOf(folder, p.entries)
		if err != nil {
			continue
		}
		name := fmt.Sprintf("%.8x", sha256.Sum256([]byte(link+version)))
		copied := FolderCopy{from: folder, to: filepath.Join(p.Cache, "certificates", name), link: link}
		p.Folders = append(p.Folders, copied)
		p.entries = append(p.entries, sandbox.Entry{Path: folder, Access: sandbox.Read, Source: copied.to, Why: why})
	}
}

// versionOf changes when an entry of folder does. It also names the files that entries show within folder, since
// the copy must have something for them to be mounted on.
func versionOf(folder string, entries []sandbox.Entry) (string, error) {
	info, err := os.Stat(folder)
	if err != nil {
		return "", err
	}
	version := fmt.Sprintln(folder, info.ModTime().UnixNano())
	for _, entry := range entries {
		if sandbox.Within(folder, entry.Path) {
			version += fmt.Sprintln(entry.Path)
		}
	}
	return version, nil
}

// Make makes the copy, unless an earlier run has. Two runs may do so at once.
func (c FolderCopy) Make() error {
	if _, err := os.Lstat(c.to); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(c.to), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(c.to), "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := os.Symlink(authorityFile, filepath.Join(draft, c.link)); err != nil {
		return err
	}
	if err := copyReadable(draft, c.from); err != nil {
		return err
	}
	if err := os.Rename(draft, c.to); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// copyReadable leaves out what the user may not read, such as a web server's certificate.
func copyReadable(to, from string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		err := copyEntry(filepath.Join(to, entry.Name()), filepath.Join(from, entry.Name()), entry.Type())
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

func copyEntry(to, from string, kind fs.FileMode) error {
	switch kind {
	case fs.ModeSymlink:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case fs.ModeDir:
		if err := os.Mkdir(to, 0o700); err != nil {
			return err
		}
		return copyReadable(to, from)
	case 0:
		content, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		return os.WriteFile(to, content, 0o600)
	default:
		return nil
	}
}
