package trust

import (
	"path/filepath"
	"slices"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// maxFileSize is far above any system's roots.
const maxFileSize = 8 << 20

const why = "has the run's CA"

// Spec is what a sandbox's trust is planned from.
type Spec struct {
	Roots Roots
	// Root is the folder that holds the system's /etc.
	Root string
	// Cache is a folder that no run can write, for the copies of the system's folders.
	Cache  string
	Getenv func(string) string
}

// Planned is what must be done beside the plan's entries.
type Planned struct {
	Variables map[string]string
	Folders   []FolderCopy
}

type planner struct {
	Spec
	Planned
	plan  *sandbox.Plan
	added []byte
	// bundles are the system's that the sandbox shows, without links, and system is the content of the first.
	bundles []string
	system  []byte
	// entries are kept out of the plan until the end, so that it still says what the host's own files are.
	entries []sandbox.Entry
}

// Plan shows the system's roots with the run's added. It changes nothing on disk.
func Plan(plan *sandbox.Plan, spec Spec) (Planned, error) {
	p := &planner{Spec: spec, plan: plan, added: spec.Roots.pem()}
	if len(p.added) == 0 && !p.hidesInherited() {
		return Planned{}, nil
	}
	p.Variables = map[string]string{}
	p.planBundles()
	p.planVariables()
	if err := p.planJava(); err != nil {
		return Planned{}, err
	}
	p.planFolders()
	plan.Add(p.entries...)
	return p.Planned, nil
}

// hidesInherited reports whether one of the user's variables names roots that the command would not find.
func (p *planner) hidesInherited() bool {
	for _, file := range variableFiles {
		for _, path := range file.inherited(p.Getenv) {
			resolved, err := p.plan.Resolve(path, nil)
			if err == nil && !p.plan.Shows(resolved) {
				return true
			}
		}
	}
	return false
}

// replaceable returns the different files or folders that paths lead to, if the command finds them read-only.
func (p *planner) replaceable(paths []string) []string {
	var found []string
	for _, path := range paths {
		resolved, err := p.plan.Resolve(path, nil)
		if err == nil && p.plan.Shows(resolved) && !p.plan.IsWritable(resolved) && !slices.Contains(found, resolved) {
			found = append(found, resolved)
		}
	}
	return found
}

func (p *planner) underRoot(paths []string) []string {
	var joined []string
	for _, path := range paths {
		joined = append(joined, filepath.Join(p.Root, path))
	}
	return joined
}

func (p *planner) generate(path string, content []byte) {
	p.entries = append(p.entries, sandbox.Entry{Path: path, Access: sandbox.Generated, Content: content, Why: why})
}

func (p *planner) planBundles() {
	p.bundles = p.replaceable(p.underRoot(systemBundles))
	for i, path := range p.bundles {
		roots := readResolved(path)
		if i == 0 {
			p.system = roots
		}
		p.generate(path, slices.Concat(p.added, roots))
	}
}

// planVariables keeps the roots that the user's own variables name. To save a copy, a file that would equal the
// system's bundle is a link to it.
func (p *planner) planVariables() {
	for _, file := range variableFiles {
		hasSystem := file.hasSystem
		var inherited []byte
		for _, path := range file.inherited(p.Getenv) {
			resolved, err := p.plan.Resolve(path, nil)
			if slices.Contains(p.bundles, resolved) {
				hasSystem = true
			} else if err == nil {
				inherited = append(inherited, onlyCertificates(readResolved(resolved))...)
			}
		}
		path := filepath.Join(sandbox.Dir, file.name)
		switch {
		case !hasSystem:
			p.generate(path, slices.Concat(p.added, inherited))
		case inherited == nil && p.bundles != nil:
			link := sandbox.Entry{Path: path, Access: sandbox.Link, Target: p.bundles[0], Why: why}
			p.entries = append(p.entries, link)
		default:
			p.generate(path, slices.Concat(p.added, inherited, p.system))
		}
		for _, name := range file.variables {
			p.Variables[name] = path
		}
	}
}

// readResolved returns nothing unless path is a plain file that is reached by no link. A variable may name a file in
// the project, which a run can replace at any moment.
func readResolved(path string) []byte {
	content, _ := nolink.ReadFile(path, maxFileSize)
	return content
}
