package furnish

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

const seedsFile = "seeds.json"

// anyPath lets a path be a key although it is not UTF-8. Such a file is then seeded at each start.
var anyPath = jsontext.AllowInvalidUTF8(true)

// seeds has, by the host's path, the digest of what each file was last seeded with. One path of the sandbox's
// can be in another private folder in each run.
type seeds struct {
	path           string
	saved, digests map[string]string
}

// readSeeds takes a record that cannot be read for an empty one, so that all files are seeded anew.
func readSeeds(state string) *seeds {
	s := &seeds{path: filepath.Join(state, seedsFile), digests: map[string]string{}}
	data, _ := os.ReadFile(s.path)
	if json.Unmarshal(data, &s.saved, anyPath) == nil {
		maps.Copy(s.digests, s.saved)
	}
	return s
}

func (s *seeds) save() error {
	if maps.Equal(s.saved, s.digests) {
		return nil
	}
	data, err := json.Marshal(s.digests, anyPath)
	if err != nil {
		return err
	}
	return os.WriteFile(s.path, data, fileMode)
}

// seed writes a Seeded entry's file, unless it is there and was seeded with the same content.
func (f *folder) seed(entry sandbox.Entry, seeds *seeds) error {
	name := f.nameOf(entry.Path)
	kept := filepath.Join(f.Source, name)
	sum := sha256.Sum256(entry.Content)
	digest := hex.EncodeToString(sum[:])
	info, err := f.root.Lstat(name)
	isFile := err == nil && info.Mode().IsRegular()
	if isFile && seeds.digests[kept] == digest {
		return nil
	}
	if !isFile {
		if err := f.clear(name); err != nil {
			return err
		}
	}
	// Another run may be reading the file, so it is replaced whole.
	temporary := name + "." + randomSuffix()
	if err := f.create(temporary, entry.Content); err != nil {
		return err
	}
	seeds.digests[kept] = digest
	return f.root.Rename(temporary, name)
}

// removeOldSeeds removes the copies of files that the user has since removed or hidden.
func (f *folder) removeOldSeeds(plan *sandbox.Plan, seeds *seeds) {
	for kept := range seeds.digests {
		path := f.Path + strings.TrimPrefix(kept, f.Source)
		if sandbox.Within(f.Source, kept) && plan.Covering(path).Path == f.Path {
			_ = f.root.Remove(f.nameOf(path)) // The command may have removed it, or made it a folder of its own.
			delete(seeds.digests, kept)
		}
	}
}
