package run

import (
	"os"
	"path/filepath"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/cmd/warden/internal/sandbox/view"
)

// planView decides which of the host's files the command sees.
func (s *sandboxed) planView() error {
	spec := view.Spec{Project: s.project, Binary: s.binary, Private: s.wardensOwnFiles()}
	for _, dir := range s.Write {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		spec.Write = append(spec.Write, dir)
	}
	if state := s.agent.StateFolder(s.project.UserHome); state != "" {
		if err := os.MkdirAll(state, 0o700); err != nil {
			return err
		}
		spec.Write = append(spec.Write, state)
	}
	var err error
	s.view, err = view.New(spec)
	return err
}

func (s *sandboxed) wardensOwnFiles() []string {
	files := []string{s.Home.Dir, approval.SocketDir(s.Home.Dir)}
	if keyFile, _ := s.Home.KeyFile(); keyFile != "" {
		files = append(files, keyFile)
	}
	return files
}
