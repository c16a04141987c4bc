package home

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset/tomlfile"
)

// RunFlags are the flags of `warden run` that can be saved for a project.
type RunFlags struct {
	// Env is the only environment that the run may use, or "".
	Env string `toml:"env,omitempty" json:"env,omitempty"`
	// Presets are the only ones that the run may use, in order of preference. It is nil for all.
	Presets []string `toml:"preset,omitempty" json:"preset,omitempty"`
	// OnlyPresets closes every host that is no preset's, and not among AllowedHosts.
	OnlyPresets  bool     `toml:"only_presets,omitempty" json:"only_presets,omitzero"`
	AllowedHosts []string `toml:"allow_host,omitempty" json:"allow_host,omitempty"`
	// Read, Write and Hide are further paths that the command may read, may write, and does not see.
	Read  []string `toml:"read,omitempty" json:"read,omitempty"`
	Write []string `toml:"write,omitempty" json:"write,omitempty"`
	Hide  []string `toml:"hide,omitempty" json:"hide,omitempty"`
	// Pass are the names of variables that the command gets although they look like credentials.
	Pass []string `toml:"pass,omitempty" json:"pass,omitempty"`
	// Publish are the sandbox's ports that are opened on the host's loopback.
	Publish []string `toml:"publish,omitempty" json:"publish,omitempty"`
}

// SavedRun is a [run.NAME] table: the flags that every run in a project gets. The name is only a label.
type SavedRun struct {
	// Project is the project's folder, without links.
	Project string `toml:"project" json:"project"`
	RunFlags
}

// cleanRuns checks the [run] tables, and puts them into their normal form.
func (s *Settings) cleanRuns() error {
	if len(s.Runs) == 0 {
		s.Runs = nil
	}
	projects := map[string]bool{}
	for name, saved := range s.Runs {
		if err := saved.clean("run." + name); err != nil {
			return err
		}
		if projects[saved.Project] {
			return tomlfile.Errorf("run."+name+".project", "another table is for the same project")
		}
		projects[saved.Project] = true
		s.Runs[name] = saved
	}
	return nil
}

func (r *SavedRun) clean(table string) error {
	if !filepath.IsAbs(r.Project) {
		return tomlfile.Errorf(table+".project", "must be an absolute path")
	}
	r.Project = filepath.Clean(r.Project)
	if r.Presets != nil && len(r.Presets) == 0 {
		return tomlfile.Errorf(table+".preset", "must name a preset; leave the key out for all")
	}
	for key, list := range r.lists() {
		if len(*list) == 0 {
			*list = nil
		}
		isPaths := key == "read" || key == "write" || key == "hide"
		if isPaths && slices.ContainsFunc(*list, func(path string) bool { return !filepath.IsAbs(path) }) {
			return tomlfile.Errorf(table+"."+key, "must hold absolute paths")
		}
	}
	return nil
}

// lists returns the flags that can be repeated, by their keys.
func (f *RunFlags) lists() map[string]*[]string {
	return map[string]*[]string{
		"preset":     &f.Presets,
		"allow_host": &f.AllowedHosts,
		"read":       &f.Read,
		"write":      &f.Write,
		"hide":       &f.Hide,
		"pass":       &f.Pass,
		"publish":    &f.Publish,
	}
}

// With returns the flags with those that were given on a command line added. A given environment or list of presets
// takes the place of the saved one.
func (f RunFlags) With(given RunFlags) RunFlags {
	if given.Env != "" {
		f.Env = given.Env
	}
	if given.Presets != nil {
		f.Presets = nil
	}
	f.OnlyPresets = f.OnlyPresets || given.OnlyPresets
	added := given.lists()
	for key, list := range f.lists() {
		*list = slices.Clone(*list)
		for _, item := range *added[key] {
			if !slices.Contains(*list, item) {
				*list = append(*list, item)
			}
		}
	}
	return f
}

// Words returns the flags as a command line would have them, with no quoting.
func (f RunFlags) Words() []string {
	var words []string
	if f.Env != "" {
		words = append(words, "--env", f.Env)
	}
	if f.OnlyPresets {
		words = append(words, "--only-presets")
	}
	lists := f.lists()
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		for _, item := range *lists[key] {
			words = append(words, "--"+strings.ReplaceAll(key, "_", "-"), item)
		}
	}
	return words
}

// SaveRunFlags makes flags all that is saved for project. It refuses as SetConfig does.
func (h *Home) SaveRunFlags(project string, flags RunFlags) ([]Effect, error) {
	intent := audit.Intent{Action: "config.set", Detail: "run"}
	return h.editConfig(intent, func(confirmed Settings, text *tomlfile.File) error {
		name := confirmed.runName(project)
		table := toml.Key{"run", name}.String()
		if len(flags.Words()) == 0 {
			return text.RemoveTable(table)
		}
		if err := text.Set(table+".project", project); err != nil {
			return err
		}
		values := flags.values()
		before := confirmed.Runs[name].values()
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if reflect.DeepEqual(values[key], before[key]) {
				continue // The user's own edit of this key must be noticed, and not overwritten.
			}
			if err := text.Set(table+"."+key, values[key]); err != nil {
				return err
			}
		}
		return nil
	})
}

// values returns each key's value, or nil if its flag is not set.
func (f RunFlags) values() map[string]any {
	values := map[string]any{"env": nil, "only_presets": nil}
	if f.Env != "" {
		values["env"] = f.Env
	}
	if f.OnlyPresets {
		values["only_presets"] = true
	}
	for key, list := range f.lists() {
		values[key] = nil
		if len(*list) > 0 {
			values[key] = *list
		}
	}
	return values
}

// runName returns the name of project's table, or one for a new table.
func (s Settings) runName(project string) string {
	for name, saved := range s.Runs {
		if saved.Project == project {
			return name
		}
	}
	plain := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(filepath.Base(project)))
	digest := sha256.Sum256([]byte(project))
	return fmt.Sprintf("%.30s-%x", plain, digest[:4])
}
