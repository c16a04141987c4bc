package agent

import (
	"path/filepath"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

// planInstructions shows the instructions that the agent would find outside its state folder and the project: those in
// the folders above the project, and those that they or the user's own import.
func (s *State) planInstructions() {
	for _, name := range s.agent.instructions {
		s.showImports(s.hostPath(name))
		for _, dir := range s.project.FoldersAbove() {
			s.showInstructions(filepath.Join(dir, name))
		}
	}
}

// showInstructions shows a Markdown file, and what it imports.
func (s *State) showInstructions(path string) {
	resolved, err := s.view.Plan.Resolve(path, nil)
	if err != nil || filepath.Ext(resolved) != ".md" || s.isHidden(path) || s.isHidden(resolved) {
		return
	}
	isNew := !s.view.Plan.Shows(resolved)
	if s.view.ShowFile(path, "yours, for "+s.agent.Name) && isNew {
		s.showImports(path)
	}
}

// showImports follows each word such as @~/notes/style.md, unless a run may have written the file.
func (s *State) showImports(path string) {
	resolved, err := s.view.Plan.Resolve(path, nil)
	if err != nil || s.view.Plan.MayBePlanted(resolved) || s.isHidden(path) || s.isHidden(resolved) {
		return
	}
	data, _ := nolink.ReadFile(resolved, maxDocumentBytes) // A file that cannot be read imports nothing.
	for word := range strings.FieldsSeq(string(data)) {
		imported, isImport := strings.CutPrefix(word, "@")
		if !isImport {
			continue
		}
		if rest, isInHome := strings.CutPrefix(imported, "~/"); isInHome {
			imported = filepath.Join(s.project.UserHome, rest)
		}
		if !filepath.IsAbs(imported) {
			imported = filepath.Join(filepath.Dir(path), imported)
		}
		// The state folder's own files are copies.
		if !s.isCopied(imported) {
			s.showInstructions(imported)
		}
	}
}

func (s *State) isCopied(path string) bool {
	return filepath.Dir(path) == s.host || filepath.Dir(path) == s.inside
}
