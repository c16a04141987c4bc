package git

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// A configMerge divides one change to a config file.
type configMerge struct {
	configJudge
	path      string
	isRemoval bool
	// keys are those that the command changed.
	keys               []gitconfig.Key
	base, edited, host *gitconfig.File

	// harmless and whole begin as host, and get the changes.
	harmless, whole *gitconfig.File
	held            []string
	// urls are those that harmless gains or loses.
	urls []gitconfig.Entry
}

// leadingKeys say what their sections are about, and are judged first, in this order. If one is held, so is the rest
// of its section: half a remote is of no use.
var leadingKeys = []string{"remote.*.url", "submodule.*.url", "branch.*.remote"}

func (m *configMerge) divide() {
	var order []gitconfig.Key
	for _, pattern := range leadingKeys {
		for _, key := range m.keys {
			if key.Pattern() == pattern {
				order = append(order, key)
			}
		}
	}
	for _, key := range m.keys {
		if !slices.Contains(leadingKeys, key.Pattern()) {
			order = append(order, key)
		}
	}

	var heldSections []gitconfig.Key
	isHarmless := map[gitconfig.Key]bool{}
	for _, key := range order {
		values := m.edited.Get(key)
		if slices.Equal(values, m.host.GetShown(key)) {
			continue
		}
		isContested := !slices.Equal(m.base.GetShown(key), m.host.GetShown(key))
		if !isContested && !slices.Contains(heldSections, sibling(key, "")) && m.allows(key, values) {
			m.harmless.SetShown(key, values)
			isHarmless[key] = true
			continue
		}
		m.held = append(m.held, m.describe(key, values, isContested))
		if slices.Contains(leadingKeys, key.Pattern()) {
			heldSections = append(heldSections, sibling(key, ""))
		}
	}

	// The host gets new keys in the order in which the command wrote them.
	m.harmless = m.host.Clone()
	for _, key := range m.keys {
		values := m.withMovedTokens(m.edited.Get(key))
		m.whole.SetShown(key, values)
		if isHarmless[key] {
			m.harmless.SetShown(key, values)
		}
	}
	if len(m.held) == 0 {
		m.whole = m.harmless
	}
}

// withMovedTokens gives a renamed remote's URLs the tokens that they had under the old name.
func (m *configMerge) withMovedTokens(values []gitconfig.Entry) []gitconfig.Entry {
	for _, old := range m.host.Entries() {
		if old.Key.Section() != "remote" || !slices.Contains(m.keys, old.Key) || len(m.edited.Get(old.Key)) > 0 {
			continue
		}
		plain, isShown := old.WithoutTokens()
		for i, entry := range values {
			if isShown && entry.Key.Pattern() == old.Key.Pattern() && entry.Value == plain.Value {
				values[i].Value = old.Value
			}
		}
	}
	return values
}

// sibling returns the key with another name in the same section.
func sibling(key gitconfig.Key, name string) gitconfig.Key {
	return gitconfig.Key(strings.TrimSuffix(string(key), key.Name()) + name)
}

// describe gives no value, which may be a secret or be made to mislead. The review shows it in full.
func (m *configMerge) describe(key gitconfig.Key, values []gitconfig.Entry, isContested bool) string {
	verb := "changes "
	switch {
	case len(values) == 0:
		verb = "removes "
	case len(m.host.GetShown(key)) == 0:
		verb = "sets "
	}
	if isContested {
		return verb + string(key.WithoutTokens()) + ", which you have changed too"
	}
	return verb + string(key.WithoutTokens())
}

// allows reports whether key may get these values with nobody looking.
func (m *configMerge) allows(key gitconfig.Key, values []gitconfig.Entry) bool {
	if m.gitFolder == "" {
		return false
	}
	if key.Pattern() == "remote.*.url" || key.Pattern() == "submodule.*.url" {
		return m.allowsURL(key, values)
	}
	if key == "core.repositoryformatversion" && len(values) == 0 {
		return m.isRemoval
	}
	isHarmless := m.testFor(key)
	if isHarmless == nil {
		return false
	}
	had := m.host.GetShown(key)
	return !slices.ContainsFunc(values, func(entry gitconfig.Entry) bool {
		return entry.NoValue || !slices.Contains(had, entry) && !isHarmless(entry.Value)
	})
}

// testFor returns what tells a key's harmless values, or nil if it has none.
func (m *configMerge) testFor(key gitconfig.Key) func(value string) bool {
	subsection, _ := key.Subsection()
	switch key.Pattern() {
	case "core.bare":
		return m.allowsBare
	case "core.worktree":
		return m.allowsWorktree
	case "remote.*.fetch":
		return func(value string) bool { return m.hasRemote(subsection) && isHarmlessRefspec(subsection, value) }
	case "branch.*.remote":
		// Git takes a name that is no remote's for a path. `gh pr checkout` gives a new branch a URL.
		isNew := len(m.host.Get(key)) == 0
		return func(value string) bool {
			return value == "." || m.hasRemote(value) || isNew && hasShape(value, urlShape)
		}
	case "branch.*.pushremote":
		return func(value string) bool { return m.isPushRemoteKept(key, value) }
	}
	shape, ok := harmlessValues[key.Pattern()]
	if !ok {
		return nil
	}
	return func(value string) bool { return hasShape(value, shape) }
}

func (m *configMerge) hasRemote(name string) bool {
	key := gitconfig.Key("remote." + name + ".url")
	return len(m.harmless.Get(key)) > 0 || m.finder.isSetElsewhere(m.gitFolder, m.path, key)
}

// isPushRemoteKept reports whether a branch would push to the remote that it tracks, or is new and pushes to one that
// the repository has, as after `git branch -m`.
func (m *configMerge) isPushRemoteKept(key gitconfig.Key, value string) bool {
	tracking := sibling(key, "remote")
	if len(m.host.Get(tracking)) == 0 && len(m.harmless.Get(tracking)) > 0 && m.hasRemote(value) {
		return true
	}
	return slices.Equal(m.harmless.Get(tracking), []gitconfig.Entry{{Key: tracking, Value: value}})
}

// allowsURL lets a name get its first URL, and never another. So that a removal cannot make way for one, the URL is
// remembered; and the user's own remotes go only with their whole repository.
func (m *configMerge) allowsURL(key gitconfig.Key, values []gitconfig.Entry) bool {
	name, _ := key.Subsection()
	isRemote := key.Section() == "remote"
	had := m.host.Get(key)
	changed := slices.Concat(had, values)
	if len(changed) != 1 || filepath.Base(m.path) != "config" {
		return false
	}
	url := changed[0]
	remembered, isRemembered := m.finder.history.rememberedURL(m.path, key)
	var isAllowed bool
	switch {
	case isRemembered:
		isAllowed = url.Value == remembered
	case len(had) == 1:
		plain, _ := url.WithoutTokens()
		isAllowed = plain == url && (!isRemote || m.removesTheLast())
	default:
		// A remote that is named like a path or a URL would stand in for that.
		isAllowed = hasShape(url.Value, urlShape) && (!isRemote || hasShape(name, nameShape))
	}
	if !isAllowed || len(values) == 1 && m.finder.isSetElsewhere(m.gitFolder, m.path, key) {
		return false
	}
	m.urls = append(m.urls, url)
	return true
}

// removesTheLast reports whether the config is removed, and is all that is left of its repository.
func (m *configMerge) removesTheLast() bool {
	if !m.isRemoval {
		return false
	}
	left, err := nolink.ReadDir(m.gitFolder)
	return err == nil && len(left) == 1
}

// allowsBare keeps a repository from turning bare, which would change where git looks for a relative core.hooksPath.
func (m *configMerge) allowsBare(value string) bool {
	hasWorktree := filepath.Base(m.gitFolder) == ".git" || commonOf(m.gitFolder) != m.gitFolder
	return value == "false" || value == "true" && !hasWorktree
}

// allowsWorktree lets a submodule name its own folder. Git on the host writes files there.
func (m *configMerge) allowsWorktree(value string) bool {
	if filepath.IsAbs(value) || filepath.Clean(value) != value || !strings.Contains(m.gitFolder, modulesPart) {
		return false
	}
	root := filepath.Join(m.gitFolder, value)
	isInGitFolder := sandbox.Within(m.gitFolder, root) || slices.Contains(strings.Split(root, "/"), ".git")
	return m.finder.isPlainlyWritable(root) && !isInGitFolder && !sandbox.Within(root, m.gitFolder)
}
