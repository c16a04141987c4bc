package guard

import "slices"

// Hold is the judge of a file that the host runs as a whole. It shows the file as it is, and holds every change.
type Hold struct {
	// Trusted, if it is not nil, reports whether the file at path may become version with nobody looking at it.
	Trusted func(path string, version Version) bool
}

// Show implements Judge.
func (Hold) Show(_ string, host Version) (Version, error) { return host, nil }

// Divide implements Judge.
func (h Hold) Divide(change Change) (Verdict, error) {
	whole, err := Merge(change.Base, change.Edited, change.Host)
	if err != nil {
		return Verdict{}, err
	}
	if whole.Equal(change.Host) || h.Trusted != nil && h.Trusted(change.Path, whole) {
		return Verdict{Harmless: whole, Whole: whole}, nil
	}
	return Verdict{Harmless: change.Host, Whole: whole, Held: []string{describe(change.Host, whole)}}, nil
}

// describe says in a phrase what became of a file.
func describe(before, after Version) string {
	switch {
	case !after.Exists:
		return "is removed"
	case after.IsLink():
		return "becomes a link"
	case !before.Exists:
		return "is new"
	default:
		return "is changed"
	}
}

// A panel is the judges that several finders have named for one file.
type panel []Judge

// leader returns the first judge that hides something in host, or else the first judge.
func (p panel) leader(path string, host Version) int {
	if len(p) == 1 {
		return 0
	}
	return max(0, slices.IndexFunc(p, func(judge Judge) bool {
		shown, err := judge.Show(path, host)
		return err != nil || !shown.Equal(host)
	}))
}

// Show implements Judge.
func (p panel) Show(path string, host Version) (Version, error) {
	return p[p.leader(path, host)].Show(path, host)
}

// Divide implements Judge. The others judge what the leader would let through, and any of them can hold it.
func (p panel) Divide(change Change) (Verdict, error) {
	leader := p.leader(change.Path, change.Base)
	verdict, err := p[leader].Divide(change)
	if err != nil {
		return Verdict{}, err
	}
	for i, judge := range p {
		if i == leader || verdict.Harmless.Equal(change.Host) {
			continue
		}
		second, err := judge.Divide(Change{
			Path: change.Path, Base: change.Host, Shown: change.Host, Edited: verdict.Harmless, Host: change.Host,
		})
		if err != nil {
			return Verdict{}, err
		}
		if len(second.Held) > 0 {
			verdict.Harmless = change.Host
			verdict.Held = append(verdict.Held, second.Held...)
		}
	}
	return verdict, nil
}
