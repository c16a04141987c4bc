package agent

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/nolink"
)

func (s *State) planSettings() {
	for _, file := range s.agent.settings {
		names := []string{file.name}
		if strings.Contains(file.name, "*") {
			names = s.glob(file.name)
		}
		for _, file.name = range names {
			if err := s.planSettingsFile(file); err != nil {
				s.warn(s.hostPath(file.name), err)
			}
		}
	}
}

func (s *State) planSettingsFile(file settingsFile) error {
	path, err := s.locate(s.hostPath(file.name))
	if err != nil {
		return err
	}
	host := document{}
	if path != "" {
		host, err = readDocument(file.name, path)
		if err != nil {
			return err
		}
	}
	from := source{settingsFile: file, values: file.forProject(host, s.project.Root)}
	shown, err := from.shown(s.masker)
	if err != nil {
		return err
	}
	s.settings[file.name] = shown
	s.noteGiven(path)
	// A run in the user's dotfiles could make the settings name any variable.
	if !s.view.Plan.MayBePlanted(path) {
		s.ModelKeys = append(s.ModelKeys, from.modelKeys()...)
	}
	return nil
}

func (s *State) planLogins() {
	for _, l := range s.agent.logins {
		path, err := s.locate(s.hostPath(l.name))
		if err != nil {
			s.warn(s.hostPath(l.name), err)
		} else if path != "" {
			s.loginFiles[l.name] = path
			s.noteGiven(path)
		}
	}
}

func (s *State) noteGiven(path string) {
	if stamp(path) != "" && !slices.Contains(s.Given, path) {
		s.Given = append(s.Given, path)
	}
}

func (s *State) planCopies() {
	for _, name := range s.glob(s.agent.copied...) {
		if err := s.planCopy(name); err != nil && !nolink.IsAbsent(err) {
			s.warn(s.hostPath(name), err)
		}
	}
}

func (s *State) planCopy(name string) error {
	path, err := s.locate(s.hostPath(name))
	if err != nil || path == "" {
		return err
	}
	data, err := nolink.ReadFile(path, maxDocumentBytes)
	if err != nil {
		return err
	}
	if isProse := slices.Contains([]string{".md", ".rules"}, filepath.Ext(name)); !isProse {
		data, err = s.masker.Text(name, data)
		if err != nil {
			return err
		}
	}
	why := "yours, for " + s.agent.Name
	s.view.Plan.Add(sandbox.Entry{Path: filepath.Join(s.inside, name), Access: sandbox.Seeded, Content: data, Why: why})
	return nil
}

// show lets the command read a file or folder of the host's at the path inside.
func (s *State) show(path, inside string) {
	resolved, err := s.locate(path)
	if err != nil {
		s.warn(path, err)
	}
	why := "yours, for " + s.agent.Name
	if resolved == "" || !s.view.Show(path, why) {
		return
	}
	if path != inside && resolved != inside {
		s.view.Plan.Add(sandbox.Entry{Path: inside, Access: sandbox.Link, Target: resolved})
	}
	// Skills and commands are often links into a repository. A cloned folder may hold links to anything else.
	files, _ := nolink.ReadDir(resolved)
	for _, file := range files {
		if file.Type() != fs.ModeSymlink {
			continue
		}
		link := filepath.Join(resolved, file.Name())
		if target, _ := s.resolve(link); isExtension(link, target) {
			if located, _ := s.locate(link); located != "" {
				s.view.Show(link, why)
			}
		}
	}
}

// isExtension reports whether a link's target is a file of the kind that the link is named as, or a folder with
// instructions in it.
func isExtension(link, target string) bool {
	files, err := nolink.ReadDir(target)
	if err != nil {
		return filepath.Ext(link) != "" && filepath.Ext(link) == filepath.Ext(target)
	}
	return slices.ContainsFunc(files, func(file fs.DirEntry) bool { return filepath.Ext(file.Name()) == ".md" })
}

// planMasks covers the files with tokens in the shown folders.
func (s *State) planMasks() {
	for _, name := range s.glob(s.agent.masked...) {
		path, err := s.resolve(s.hostPath(name))
		if err != nil || s.view.Plan.Covering(path).Access != sandbox.Read {
			continue
		}
		data, err := nolink.ReadFile(path, maxDocumentBytes)
		if err != nil {
			continue
		}
		shown, _ := s.masker.Text(path, data) // After an error, nothing is shown.
		if !slices.Equal(shown, data) {
			s.view.Plan.Add(sandbox.Entry{Path: path, Access: sandbox.Generated, Content: shown, Why: "without tokens"})
		}
	}
}
