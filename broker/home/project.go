package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// ProjectFile comes with a repository, so it has no key that could define or widen anything.
const ProjectFile = ".warden.toml"

// Project is what a ProjectFile says. A nil list narrows nothing.
type Project struct {
	Version        int      `toml:"version"`
	DefaultEnv     string   `toml:"default_env"`
	AllowedEnvs    []string `toml:"allowed_envs"`
	AllowedPresets []string `toml:"allowed_presets"`
}

// FindProject reads the nearest ProjectFile in dir or above it, if there is one.
// After an error the caller must not go on, since the file may narrow what is allowed.
func FindProject(dir string) (Project, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return Project{}, err
	}
	if !info.IsDir() {
		return Project{}, fmt.Errorf("%s is not a folder", dir)
	}
	path := filepath.Join(dir, ProjectFile)
	data, err := readSmall(path)
	if err == nil {
		return parseProject(path, data)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return Project{}, err
	}
	parent := filepath.Dir(dir)
	if parent == dir {
		return Project{}, nil
	}
	return FindProject(parent)
}

func parseProject(path string, data []byte) (Project, error) {
	file, err := tomlfile.Open(path, data)
	if err != nil {
		return Project{}, err
	}
	var p Project
	err = file.Decode(&p)
	if errors.Is(err, tomlfile.ErrUnknownKey) {
		err = fmt.Errorf("%w (a project's file has only default_env, allowed_envs and allowed_presets)", err)
	}
	if err != nil {
		return Project{}, err
	}
	if err := p.clean(); err != nil {
		return Project{}, file.Locate(err)
	}
	return p, nil
}

// clean checks the project, and puts it into its normal form.
func (p *Project) clean() error {
	if p.Version > 1 {
		return tomlfile.Errorf("version", "this warden reads version 1, not %d; upgrade it", p.Version)
	}
	defaultEnv, err := preset.ParseEnv(p.DefaultEnv)
	if err != nil {
		return tomlfile.Errorf("default_env", "%w", err)
	}
	p.DefaultEnv = defaultEnv
	if err := preset.ParseEnvs(p.AllowedEnvs); err != nil {
		return tomlfile.Errorf("allowed_envs", "%w", err)
	}
	for i, name := range p.AllowedPresets {
		p.AllowedPresets[i] = strings.TrimSpace(name)
	}
	return nil
}
