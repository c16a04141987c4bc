package gitpush

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
)

// RefNotAllowed is the code for a push to a ref that push_refs does not name.
const RefNotAllowed preset.Code = "ref_not_allowed"

// RefsKey is the key push_refs, for a kind's list of keys.
var RefsKey = preset.Key{
	Name: "push_refs", Type: preset.List, Role: preset.Personal,
	Help: "the only branches that git may push to, such as feature/.*, or full refs such as refs/tags/v.*",
}

// Refs are the refs that a preset may push to. Nil allows every ref.
type Refs []preset.Pattern

// CompileRefs reads the entries of push_refs, and trims them in place. Its error names that key.
func CompileRefs(entries []string) (Refs, error) {
	if entries != nil && len(entries) == 0 {
		return nil, preset.AtKey(RefsKey.Name,
			errors.New("the list is empty; name a branch, or leave the key out to allow every ref"))
	}
	var refs Refs
	for _, entry := range preset.TrimAll(entries) {
		pattern, err := compileRef(entry)
		if err != nil {
			return nil, preset.AtKey(RefsKey.Name, err)
		}
		refs = append(refs, pattern)
	}
	return refs, nil
}

// compileRef also refuses the spellings that could never match what their author meant.
func compileRef(entry string) (preset.Pattern, error) {
	if strings.HasPrefix(entry, "heads/") || strings.HasPrefix(entry, "tags/") {
		return preset.Pattern{}, fmt.Errorf("%q is only part of a ref's name; write %q", entry, "refs/"+entry)
	}
	if strings.HasSuffix(entry, "/") {
		return preset.Pattern{}, fmt.Errorf("%q names no ref; write %q for all beneath it", entry, entry+".*")
	}
	pattern, err := preset.Compile(entry)
	if err != nil {
		return preset.Pattern{}, err
	}
	if strings.HasPrefix(entry, "/") || pattern.IsExact() && !IsRef(branchPrefix+entry) {
		return preset.Pattern{}, fmt.Errorf("%q is not the name of a branch or a ref", entry)
	}
	return pattern, nil
}

const branchPrefix = "refs/heads/"

// Allows reports whether an entry matches the whole of a branch's name. Only an entry that spells out "refs/" is
// matched against the full name, so ".*" is every branch and no tag.
func (r Refs) Allows(ref string) bool {
	branch, isBranch := strings.CutPrefix(ref, branchPrefix)
	// A branch that is called refs/tags/v1 must not pass for that tag.
	isBranch = isBranch && !strings.HasPrefix(branch, "refs/")
	return r == nil || slices.ContainsFunc(r, func(entry preset.Pattern) bool {
		return isBranch && entry.Matches(branch) || strings.Contains(entry.String(), "refs/") && entry.Matches(ref)
	})
}

// Check refuses a whole push if one of its refs is not allowed.
func (r Refs) Check(presetName string, refs ...string) *preset.Refusal {
	for _, ref := range refs {
		if !r.Allows(ref) {
			return RefNotAllowed.Refuse("preset %s may not push to %s, so nothing was sent; its push_refs are %s",
				preset.Loggable(presetName), preset.Loggable(ref), preset.Loggable(r))
		}
	}
	return nil
}

// mergeOptions end the names of GitLab's options that merge the pushed branch into another.
var mergeOptions = []string{".auto_merge", ".merge_when_pipeline_succeeds"}

// CheckPush is Check for a push's refs. It also refuses an option by which the server would change a further ref.
func (r Refs) CheckPush(presetName string, push *Push) *preset.Refusal {
	for _, option := range push.Options {
		name, _, _ := strings.Cut(strings.ToLower(option), "=")
		merges := slices.ContainsFunc(mergeOptions, func(end string) bool { return strings.Contains(name, end) })
		if merges && r != nil {
			return RefNotAllowed.Refuse("preset %s has push_refs, and an option of this push would merge it into "+
				"another branch, so nothing was sent", preset.Loggable(presetName))
		}
	}
	return r.Check(presetName, push.Refs()...)
}

func (r Refs) String() string {
	entries := make([]string, len(r))
	for i, entry := range r {
		entries[i] = entry.String()
	}
	return strings.Join(entries, ", ")
}
