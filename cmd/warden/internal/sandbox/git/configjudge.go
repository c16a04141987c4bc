package git

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/warden/warden/cmd/warden/internal/sandbox/git/gitconfig"
	"github.com/warden/warden/cmd/warden/internal/sandbox/guard"
)

// maxChangedKeys bounds the time of a merge.
const maxChangedKeys = 2000

// A configJudge shows a config file without its tokens, and merges a change to it key by key.
type configJudge struct {
	finder *Finder
	// gitFolder is the one whose own config this is. It is empty for an included file, where no key is harmless.
	gitFolder string
}

// ShowSigning leaves in each config what has git sign. Call it before the guard starts.
func (f *Finder) ShowSigning() { f.showsSigning = true }

// Show implements guard.Judge.
func (j configJudge) Show(_ string, host guard.Version) (guard.Version, error) {
	if !host.Exists || host.IsLink() {
		return host, nil
	}
	file, err := gitconfig.Parse(host.Data)
	if err != nil {
		return guard.Version{}, err
	}
	switch {
	case !file.HasTokens():
	case j.finder.showsSigning:
		host.Data = gitconfig.Format(file.WithSigningAs(func(entry gitconfig.Entry) gitconfig.Entry { return entry }))
	default:
		host.Data = file.WithoutTokens()
	}
	return host, nil
}

// Divide implements guard.Judge.
func (j configJudge) Divide(change guard.Change) (guard.Verdict, error) {
	isShownWhole := change.Shown.Equal(change.Base)
	isIncluded := j.gitFolder == ""
	if change.Host.IsLink() || change.Edited.IsLink() || isIncluded && isShownWhole {
		return j.finder.history.Judge().Divide(change)
	}
	m, err := newConfigMerge(j, change)
	if err != nil {
		return guard.Verdict{}, err
	}
	m.divide()
	verdict := guard.Verdict{
		Harmless: withContent(change, m.harmless),
		Whole:    withContent(change, m.whole),
		Held:     m.held,
	}
	if !change.Edited.Exists {
		verdict = divideRemoval(change, verdict)
	}
	if len(verdict.Held) > 0 && change.Host.Equal(change.Base) && j.finder.history.IsCheckout(change) {
		return guard.Verdict{Harmless: change.Edited, Whole: change.Edited}, nil // a tracked file, such as a fixture
	}
	return verdict, j.finder.history.rememberURLs(change.Path, m.urls)
}

// divideRemoval lets a file go only if there is nothing in it that the command could not have removed by itself.
func divideRemoval(change guard.Change, byKey guard.Verdict) guard.Verdict {
	if len(byKey.Held) == 0 && len(bytes.TrimSpace(byKey.Harmless.Data)) == 0 {
		return guard.Verdict{}
	}
	return guard.Verdict{Harmless: change.Host, Held: []string{"is removed"}}
}

// withContent returns the host's version with the content of file.
func withContent(change guard.Change, file *gitconfig.File) guard.Version {
	version := change.Host
	version.Data = file.Bytes()
	if !version.Exists && len(version.Data) > 0 {
		version.Exists = true
		version.Mode = change.Edited.Mode&0o664 | 0o600
	}
	return version
}

func newConfigMerge(judge configJudge, change guard.Change) (*configMerge, error) {
	base, baseErr := gitconfig.Parse(change.Base.Data)
	shown, shownErr := gitconfig.Parse(change.Shown.Data)
	edited, editedErr := gitconfig.Parse(change.Edited.Data)
	host, hostErr := gitconfig.Parse(change.Host.Data)
	for _, err := range []error{editedErr, hostErr, baseErr, shownErr} {
		if err != nil {
			return nil, err
		}
	}
	keys := gitconfig.ChangedKeys(shown, edited)
	if len(keys) > maxChangedKeys {
		return nil, fmt.Errorf("more than %d keys are changed", maxChangedKeys)
	}
	if len(change.Edited.Data) > maxConfig {
		return nil, errors.New("it is too large for a git config")
	}
	return &configMerge{
		configJudge: judge,
		path:        change.Path,
		isRemoval:   !change.Edited.Exists,
		keys:        keys,
		base:        base,
		edited:      edited,
		host:        host,
		harmless:    host.Clone(),
		whole:       host.Clone(),
	}, nil
}
