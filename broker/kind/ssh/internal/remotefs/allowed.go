package remotefs

import (
	"errors"
	"fmt"
	"path"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/warden/warden/preset"
)

// The codes of a refused path.
const (
	InvalidPath    preset.Code = "invalid_path"
	PathNotAllowed preset.Code = "path_not_allowed"
)

const (
	maxPathBytes = 4096
	maxDepth     = 128
)

// Clean returns the normal form of an absolute path. It refuses one that a server could read in another way.
func Clean(name string) (string, *preset.Refusal) {
	switch {
	case !strings.HasPrefix(name, "/"):
		return "", InvalidPath.Refuse("give the whole path on the server, from its first slash")
	case len(name) > maxPathBytes || strings.Count(name, "/") > maxDepth:
		return "", InvalidPath.Refuse("the path is past the limit of %d bytes or %d folders", maxPathBytes, maxDepth)
	// A Windows server takes a backslash for a slash.
	case strings.ContainsFunc(name, unicode.IsControl) || strings.Contains(name, `\`):
		return "", InvalidPath.Refuse("the path has a backslash or a control character")
	case slices.ContainsFunc(strings.Split(name, "/"), mayLeadUp):
		return "", InvalidPath.Refuse(`give the path without ".."`)
	}
	return path.Clean(name), nil
}

// mayLeadUp allows for servers that drop the spaces at the end of a name.
func mayLeadUp(segment string) bool { return strings.TrimRight(segment, " ") == ".." }

// Allowed is a preset's sftp_allowed_paths. Its methods take clean paths.
type Allowed []allowedPattern

type allowedPattern struct {
	preset.Pattern
	// program is nil for an exact path.
	program func() (*syntax.Prog, error)
}

// Allow refuses a pattern that could never match a clean path.
func Allow(patterns []preset.Pattern) (Allowed, error) {
	var allowed Allowed
	for _, pattern := range patterns {
		p := allowedPattern{Pattern: pattern}
		if !pattern.IsExact() {
			p.program = sync.OnceValues(func() (*syntax.Prog, error) { return compile(pattern.String()) })
		}
		if err := p.checkCanMatch(); err != nil {
			return nil, err
		}
		allowed = append(allowed, p)
	}
	return allowed, nil
}

func (p allowedPattern) checkCanMatch() error {
	source := p.String()
	hasStep := func(step string) bool { return strings.Contains(source, step) }
	switch {
	case source == "":
		return errors.New("a path is empty")
	case !strings.HasPrefix(source, "/") && !p.canStartWith("/"):
		return fmt.Errorf("%q must be a whole path on the server, from its first slash", source)
	case p.IsExact() && strings.HasSuffix(source, "/"):
		return fmt.Errorf("%q matches no file; for all that is in that folder write %q", source, source+".*")
	case slices.ContainsFunc([]string{"//", "/./", "/../", `/\./`, `/\.\./`}, hasStep),
		p.IsExact() && path.Clean(source) != source:
		return fmt.Errorf(`%q has "//", "." or ".." in it, and paths are matched without them`, source)
	}
	return nil
}

func (a Allowed) first(match func(allowedPattern) bool) (pattern string, found bool) {
	if i := slices.IndexFunc(a, match); i >= 0 {
		return a[i].String(), true
	}
	return "", false
}

// File returns the first pattern that allows a file at name.
func (a Allowed) File(name string) (pattern string, found bool) {
	return a.first(func(p allowedPattern) bool { return p.Matches(name) })
}

// Folder is File for a folder, whose name may end in a slash. So "/srv/.*" allows the folder /srv.
func (a Allowed) Folder(name string) (pattern string, found bool) {
	return a.first(func(p allowedPattern) bool { return p.Matches(name) || p.Matches(withSlash(name)) })
}

// Way is Folder, but also finds a pattern that allows something beneath name. Such a folder may be looked into.
func (a Allowed) Way(name string) (pattern string, found bool) {
	return a.first(func(p allowedPattern) bool { return p.Matches(name) || p.canStartWith(withSlash(name)) })
}

func withSlash(folder string) string { return strings.TrimSuffix(folder, "/") + "/" }

func compile(source string) (*syntax.Prog, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return syntax.Compile(tree.Simplify())
}

// canStartWith reports whether a text that the pattern matches can start with prefix. Package regexp cannot tell, so
// this runs the pattern's program over prefix, and looks whether any of its threads is left.
func (p allowedPattern) canStartWith(prefix string) bool {
	if p.IsExact() {
		return strings.HasPrefix(p.String(), prefix)
	}
	program, err := p.program()
	if err != nil {
		return false
	}
	threads := []uint32{uint32(program.Start)} //nolint:gosec // It is an index.
	previous := rune(-1)
	for _, r := range prefix {
		threads = advance(program, threads, previous, r)
		previous = r
	}
	return len(threads) > 0
}

// advance returns the instructions that the pending ones reach by reading r.
func advance(program *syntax.Prog, pending []uint32, previous, r rune) []uint32 {
	var reached []uint32
	seen := make([]bool, len(program.Inst))
	for i := 0; i < len(pending); i++ {
		if seen[pending[i]] {
			continue
		}
		seen[pending[i]] = true
		switch inst := &program.Inst[pending[i]]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if inst.MatchEmptyWidth(previous, r) {
				pending = append(pending, inst.Out)
			}
		case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
			if inst.MatchRune(r) {
				reached = append(reached, inst.Out)
			}
		case syntax.InstMatch, syntax.InstFail:
		}
	}
	return reached
}
