package home

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/warden/warden/keychain/lockfile"
)

// These are the home's files.
const (
	ConfigFile   = "config.toml"
	storeFile    = "store.toml"
	secretsFile  = "secrets.age"
	manifestFile = "manifest.json"
	logFile      = "audit.jsonl"
	presetsDir   = "presets"
	// confirmedDir has copies of what the manifest has digests of.
	confirmedDir = "confirmed"
	// stagingDir has the files of a change that is being committed.
	stagingDir = "staged"
	// lockFile lets one process at a time change the policy.
	lockFile = "policy.lock"
	// markerFile is a lock that is not in the store yet.
	markerFile = "locked"
	// locationFile has the real path at which a keychain home was last changed.
	locationFile = "location"
)

// changePatience is how long a change waits for those of other processes.
const changePatience = 15 * time.Second

// A folder is a home's files. Nothing that it reads is trusted until the root vouches for it.
type folder struct {
	// dir is the real path.
	dir string
	// named is the path that the home was opened by, with its links.
	named string
}

func openFolder(path string) (folder, error) {
	named, err := filepath.Abs(path)
	if err != nil {
		return folder{}, err
	}
	if err := os.MkdirAll(named, 0o700); err != nil {
		return folder{}, err
	}
	dir, err := filepath.EvalSymlinks(named)
	if err != nil {
		return folder{}, err
	}
	// A folder with other things in it may not be Warden's alone, so its mode is left as it is.
	if entries, err := os.ReadDir(dir); err == nil && len(entries) == 0 {
		if err := os.Chmod(dir, 0o700); err != nil { //nolint:gosec // A folder needs its search bit.
			return folder{}, err
		}
	}
	return folder{dir: dir, named: named}, nil
}

func (f folder) path(name ...string) string { return filepath.Join(f.dir, filepath.Join(name...)) }

// exclusively runs do while it holds the policy's lock file.
func (f folder) exclusively(do func() error) error {
	return lockfile.With(f.path(lockFile), changePatience, do)
}

func (f folder) hasManifest() bool { return exists(f.path(manifestFile)) }

// isBare reports whether the folder has none of the files that setting up a home, or changing it, leaves behind.
// A log or a lock does not count, since any command may write one.
func (f folder) isBare() bool {
	// The staged files come first, so that a manifest is not missed while it is renamed into place.
	for _, name := range []string{stagingDir, manifestFile, locationFile, confirmedDir, secretsFile} {
		if _, err := os.Lstat(f.path(name)); !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	return true
}
