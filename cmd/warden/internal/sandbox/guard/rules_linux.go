package guard

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// A ruleKey tells rules apart. finder is an index in the guard's finders.
type ruleKey struct {
	placeKey
	finder int
}

// take adds what a finder has found, unless it is known.
func (g *Guard) take(finder int, found Found) {
	for _, folder := range found.Watch {
		g.watchLater(folder, finder)
	}
	for _, rule := range found.Rules {
		key := ruleKey{placeKey{rule.Path, rule.Folder}, finder}
		if _, isKnown := g.rules[key]; !isKnown {
			g.rules[key] = rule
			g.unapplied = append(g.unapplied, key)
		}
	}
}

// applyRules gives each new rule its place. Folders go first, since a rule within one needs none.
func (g *Guard) applyRules() {
	for len(g.unapplied) > 0 {
		keys := g.unapplied
		g.unapplied = nil
		slices.SortStableFunc(keys, func(a, b ruleKey) int { return len(a.path) - len(b.path) })
		for _, key := range keys {
			g.apply(key)
		}
	}
}

func (g *Guard) apply(key ruleKey) {
	rule := g.rules[key]
	host, planted, err := g.resolve(rule.Path)
	if err != nil {
		g.fail(fmt.Errorf("%s cannot be guarded: %w", rule.Path, err))
		return
	}
	if host == rule.Path {
		if g.view.Shows(host) {
			g.addPlace(key)
		}
		return
	}
	// The path leads through links. Each must stay as it is, and what they lead to is guarded where it is shown.
	var derived Found
	for _, link := range planted {
		if link == rule.Path && !rule.Folder {
			g.addPlace(key)
			continue
		}
		derived.Rules = append(derived.Rules, Rule{Path: link, Why: rule.Why, Judge: Hold{}})
	}
	if g.view.Shows(host) {
		rule.Path = host
		derived.Rules = append(derived.Rules, rule)
	}
	g.take(key.finder, derived)
}

// resolve returns path with no link in it, whether or not it exists. It also returns the links on the way that the
// command can change. It opens nothing.
func (g *Guard) resolve(path string) (resolved string, planted []string, err error) {
	resolved = "/"
	remaining := strings.Split(path, "/")
	if handle, err := openAt(unix.AT_FDCWD, filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY); err == nil {
		_ = handle.Close() // This was only to learn, in one call, that the folder has no link.
		resolved = filepath.Dir(path)
		remaining = []string{filepath.Base(path)}
	}
	for links := 0; len(remaining) > 0 && links < maxLinks; {
		next := filepath.Join(resolved, remaining[0])
		remaining = remaining[1:]
		target, err := os.Readlink(next)
		if errors.Is(err, fs.ErrPermission) && g.view.IsWritable(resolved) && isOurs(lookAt(resolved)) {
			// The command could give itself the permission, and would then find the file unguarded.
			return "", nil, fmt.Errorf("you may not open %s; `chmod u+rwx` mends that", resolved)
		}
		if err != nil {
			resolved = next
			continue
		}
		links++
		if g.view.IsWritable(next) && g.view.Shows(next) {
			planted = append(planted, next)
		}
		if filepath.IsAbs(target) {
			resolved = "/"
		}
		remaining = append(strings.Split(target, "/"), remaining...)
	}
	return resolved, planted, nil
}

// addPlace makes the place for a rule, unless it is there or lies in a guarded folder.
func (g *Guard) addPlace(key ruleKey) {
	if key.folder && sandbox.Within(key.path, g.project.Folder) {
		g.warn(fmt.Sprintf("%s is not guarded as a whole, since the command works in it.", key.path))
		return
	}
	if g.folderAround(key.path) != nil {
		return
	}
	g.watchWay(key.path, key.finder)
	if g.places[key.placeKey] != nil {
		return
	}
	p := &place{
		Path:      key.path,
		Folder:    key.folder,
		Copy:      g.newCopyPath(),
		Files:     map[string]*fileState{},
		IsVirtual: true,
		readOnly:  g.view.Covering(key.path).Access == sandbox.Read,
		arrival:   g.originOfFound(g.rules[key]),
	}
	for _, inner := range g.placesIn(p.Path) {
		if p.Folder && inner.Path != p.Path {
			g.retire(inner)
		}
	}
	g.places[key.placeKey] = p
	g.touch(p)
}

// retire settles a place for the last time.
func (g *Guard) retire(p *place) {
	g.settleForGood(p)
	delete(g.places, placeKey{p.Path, p.Folder})
	delete(g.unsettled, p)
	_ = os.Remove(p.Copy + recordSuffix) // There may be none.
}

// folderAround returns the guarded folder that path lies below, or nil.
func (g *Guard) folderAround(path string) *place {
	for folder := filepath.Dir(path); folder != "/"; folder = filepath.Dir(folder) {
		if p := g.places[placeKey{folder, true}]; p != nil {
			return p
		}
	}
	return nil
}

// placesIn returns the places at path, and below it.
func (g *Guard) placesIn(path string) []*place {
	var found []*place
	for _, p := range g.places {
		if sandbox.Within(path, p.Path) {
			found = append(found, p)
		}
	}
	return found
}

// wayTo returns the folders between the plan's entry over path and path, from the entry's own on.
func (g *Guard) wayTo(path string) []string {
	if !g.view.Shows(filepath.Dir(path)) {
		return nil
	}
	covering := g.view.Covering(filepath.Dir(path))
	var way []string
	for folder := path; folder != covering.Path; {
		folder = filepath.Dir(folder)
		way = append(way, folder)
	}
	slices.Reverse(way)
	return way
}

// followLinks guards what the links in a guarded folder lead to, as for a hook that is a link to a script.
func (g *Guard) followLinks(p *place, files map[string]Version) {
	for name, version := range files {
		if !p.Folder || !version.IsLink() {
			continue
		}
		path := filepath.Join(p.Path, name)
		for key, rule := range g.rulesOver(path) {
			rule.Path = path
			target, _, _ := g.resolve(path) // Applying the rule tells of an error.
			rule.Folder = isFolder(lookAt(target))
			g.take(key.finder, Found{Rules: []Rule{rule}})
		}
	}
}
