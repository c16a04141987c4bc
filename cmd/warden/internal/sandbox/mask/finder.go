package mask

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
	"github.com/warden/warden/cmd/warden/internal/sandbox/tree"
)

// mixedFiles are how the paths end of the files, beside .env files, that hold tokens among their settings.
var mixedFiles = []string{
	"/.npmrc", "/.yarnrc.yml", "/.pypirc",
	"/.mcp.json", "/mcp.json", "/mcp_config.json", "/opencode.json", "/opencode.jsonc",
	"/.claude/settings.json", "/.claude/settings.local.json", "/.codex/config.toml", "/.gemini/settings.json",
	"/.vscode/settings.json", "/.vscode/launch.json", "/.zed/settings.json",
}

// maxHops is how many links are followed from one file.
const maxHops = 8

// A Finder is the guard.Finder for the files that are masked. It names those with no secret too, since the user may add
// one during the run.
type Finder struct {
	masker  Masker
	roots   []string
	tree    *tree.Tree
	commits *commits

	mu sync.Mutex
	// syntaxes are those of the files that are masked only because a link leads to them.
	syntaxes map[string]string
}

// NewFinder returns the finder for roots, which must be those of folders. committed returns the file at a path as a
// trusted commit has it.
func NewFinder(m Masker, roots []string, folders *tree.Tree, committed func(string) ([]byte, bool)) *Finder {
	f := &Finder{masker: m, roots: roots, tree: folders, syntaxes: map[string]string{}}
	f.commits = newCommits(m, committed)
	f.masker.Committed = f.commits.hasSecret
	f.masker.isCommitted = f.commits.hasContent
	return f
}

// Find implements guard.Finder. It always goes by the first walk: a file that turns up at the end needs no mask.
func (f *Finder) Find() (guard.Found, error) { return f.foundIn(f.tree.First()), nil }

// Appeared implements guard.Finder.
func (f *Finder) Appeared(path string) guard.Found {
	if _, err := os.Lstat(path); err != nil {
		// The command is about to make it, and may then read what it has written itself.
		return f.foundIn(tree.Listing{Names: []tree.Name{{Path: path}}})
	}
	return f.foundIn(tree.Below(path))
}

func (f *Finder) foundIn(listing tree.Listing) guard.Found {
	found := guard.Found{Watch: listing.Folders}
	for _, file := range f.filesIn(listing) {
		judge := judge{masker: f.masker, read: file.read}
		rule := guard.Rule{Path: file.path, OnlyHides: true, Why: "it may hold secrets", Judge: judge}
		found.Rules = append(found.Rules, rule)
	}
	return found
}

type maskedFile struct {
	path string
	read format
}

func (f *Finder) filesIn(listing tree.Listing) []maskedFile {
	byPath := map[string]format{}
	for _, name := range listing.Names {
		if !isMasked(name.Path) {
			continue
		}
		paths := []string{name.Path}
		if !name.Type.IsRegular() {
			paths = f.wayFrom(name.Path)
		}
		for _, path := range paths {
			byPath[path] = f.formatFor(path, name.Path)
		}
	}
	var files []maskedFile
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		files = append(files, maskedFile{path: path, read: byPath[path]})
	}
	return files
}

// formatFor returns the format of a file that was found by name, which may be a link's. A planted link must not get a
// file read in a format in which its secrets go unnoticed.
func (f *Finder) formatFor(path, name string) format {
	if isMasked(path) {
		return formatOf(path)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier, isKnown := f.syntaxes[path]; isKnown && earlier != syntaxOf(name) {
		f.syntaxes[path] = ""
		return func(string) ([]field, error) { return nil, errors.New("links of different formats lead to it") }
	}
	f.syntaxes[path] = syntaxOf(name)
	return formatOf(name)
}

func isMasked(path string) bool {
	endsSo := func(ending string) bool { return strings.HasSuffix(filepath.ToSlash(path), ending) }
	return isEnvFile(filepath.Base(path)) || slices.ContainsFunc(mixedFiles, endsSo)
}

// wayFrom returns the links from path to a plain file within the roots, and that file. It returns nothing if path
// leads to anything else. It opens nothing, so a planted link can only have one more file masked.
func (f *Finder) wayFrom(path string) []string {
	var way []string
	for range maxHops {
		info, err := os.Lstat(path)
		if err != nil || !slices.ContainsFunc(f.roots, func(root string) bool { return sandbox.Within(root, path) }) {
			return nil
		}
		way = append(way, path)
		if info.Mode().IsRegular() {
			return way
		}
		target, err := os.Readlink(path)
		if err != nil {
			return nil
		}
		if !filepath.IsAbs(target) {
			target = filepath.Dir(path) + string(filepath.Separator) + target
		}
		folder, name := filepath.Split(target)
		folder, err = filepath.EvalSymlinks(folder)
		if err != nil {
			return nil
		}
		path = filepath.Join(folder, name)
	}
	return nil
}
