package git

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The shapes of harmless values. None can start an option, name a local path or choose a remote helper.
const (
	switchShape = `(?i:true|false|yes|no|on|off|1|0)`
	numberShape = `\d{1,9}`
	nameShape   = `\w[\w.-]*`
	refShape    = `[^\x00-\x20\x7f:-][^\x00-\x20\x7f:]*`
	textShape   = `[^\x00-\x08\x0b-\x1f\x7f]*`

	hostShape = `(?:` + nameShape + `@)?(?:` + nameShape + `|\[[0-9a-fA-F:]+\])`
	pathShape = `[\w./~%+@=,-]*`
	urlShape  = `(?:https|ssh)://` + hostShape + `(?::\d+)?/` + pathShape + `|` + hostShape + `:/?[\w~]` + pathShape
)

// harmlessValues has the keys that a command may set with nobody looking, and the values that they may get. They are
// what git and its companions write by themselves, and none of them runs anything. The keys that say where a repository
// is, or which other one it talks to, need more than a shape; see configMerge.
var harmlessValues = map[string]string{
	// git init, clone, worktree and sparse-checkout
	"core.repositoryformatversion": `0|1`,
	"core.filemode":                switchShape,
	"core.symlinks":                switchShape,
	"core.ignorecase":              switchShape,
	"core.precomposeunicode":       switchShape,
	"core.logallrefupdates":        switchShape,
	"core.sparsecheckout":          switchShape,
	"core.sparsecheckoutcone":      switchShape,
	"index.sparse":                 switchShape,
	"extensions.objectformat":      `sha1|sha256`,
	"extensions.refstorage":        `files|reftable`,
	"extensions.worktreeconfig":    switchShape,
	"extensions.relativeworktrees": switchShape,

	// Tracking, and the notes that gh and editors keep on a branch
	"branch.*.merge":                  refShape,
	"branch.*.rebase":                 switchShape + `|merges|interactive`,
	"branch.*.description":            textShape,
	"branch.*.gh-merge-base":          refShape,
	"branch.*.vscode-merge-base":      refShape,
	"branch.*.github-pr-owner-number": textShape,
	"branch.*.github-pr-base-branch":  textShape,

	// git remote add, clone --filter and gh repo set-default
	"remote.*.tagopt":             `--no-tags|--tags`,
	"remote.*.promisor":           switchShape,
	"remote.*.partialclonefilter": `blob:none|blob:limit=\d+[kmg]?|tree:\d+`,
	"remote.*.gh-resolved":        refShape,

	// git submodule
	"submodule.active":   `\.`,
	"submodule.*.active": switchShape,
	"submodule.*.update": `checkout|rebase|merge|none`,

	// git lfs and git maintenance
	"lfs.repositoryformatversion": numberShape,
	"lfs.*.access":                `basic|none`,
	"lfs.*.locksverify":           switchShape,
	"maintenance.auto":            switchShape,
	"maintenance.strategy":        nameShape,
}

// compiledShapes is filled on demand, since most runs change no config.
var compiledShapes sync.Map

// hasShape reports whether all of value has the shape.
func hasShape(value, shape string) bool {
	known, _ := compiledShapes.Load(shape)
	pattern, ok := known.(*regexp.Regexp)
	if !ok {
		pattern = regexp.MustCompile(`^(?:` + shape + `)$`)
		compiledShapes.Store(shape, pattern)
	}
	return pattern.MatchString(value)
}

// isHarmlessRefspec reports whether a fetch by refspec can change only the remote's own tracking refs, or one tag.
func isHarmlessRefspec(remote, refspec string) bool {
	source, target, hasTarget := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
	switch {
	case !hasShape(source, refShape) || slices.Contains(strings.Split(target, "/"), ".."):
		return false
	case !hasTarget:
		return true
	case strings.HasPrefix(target, "refs/tags/"):
		return source == target && !strings.Contains(target, "*")
	default:
		return strings.HasPrefix(target, "refs/remotes/"+remote+"/") && hasShape(target, refShape)
	}
}
