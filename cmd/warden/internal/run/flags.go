package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/ui"
	"github.com/warden/warden/preset"
)

// settleFlags adds the flags that are saved for the project to those that were given.
func (r *run) settleFlags() error {
	if err := r.checkFlags(); err != nil {
		return err
	}
	for _, paths := range [][]string{r.Read, r.Write, r.Hide} {
		if err := makeAbsolute(paths); err != nil {
			return err
		}
	}
	saved := r.findSaved()
	if r.Forget {
		saved.RunFlags = home.RunFlags{}
	}
	given := r.RunFlags
	r.givenPorts = given.Publish
	r.toSave = saved
	if r.Save {
		r.toSave.RunFlags = saved.With(given)
	}
	r.savedWords = saved.Words()
	r.RunFlags = withoutMissingPaths(saved.RunFlags).With(given)
	if r.Env == "" {
		return nil
	}
	env, err := preset.ParseEnv(r.Env)
	r.Client.DefaultEnv = env
	return err
}

func (r *run) checkFlags() error {
	needsSandbox := r.Explain || len(r.Read)+len(r.Hide)+len(r.Publish) > 0
	switch {
	case len(r.Command) == 0 && !r.Explain && !r.Save && !r.Forget:
		return optionErrorf("give the command to run, after --")
	case r.NoSandbox && needsSandbox:
		return optionErrorf("--read, --hide, --publish and --explain are for the sandbox, and --no-sandbox has none")
	case slices.ContainsFunc(r.Pass, func(name string) bool { return strings.Contains(name, "=") }):
		return optionErrorf("--pass takes a name alone; to give it a value, run NAME=VALUE warden run --pass NAME")
	case r.Explain && (r.Save || r.Forget):
		return optionErrorf("--explain changes nothing, so it cannot go with --save or --forget")
	default:
		return nil
	}
}

// makeAbsolute also reads a leading "~/", which a shell leaves as it is in --read=~/notes.
func makeAbsolute(paths []string) error {
	for i, path := range paths {
		if path == "" {
			return optionErrorf("--read, --write and --hide need a path")
		}
		if rest, isInHome := strings.CutPrefix(path+"/", "~/"); isInHome {
			userHome, err := os.UserHomeDir()
			if err != nil {
				return err
			}
			path = filepath.Join(userHome, rest)
		}
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		paths[i] = absolute
	}
	return nil
}

// findSaved returns what is saved for the nearest project around the run's folder. It does not go by the project's
// root, since a run could make a repository in a subfolder, and so shed the saved limits there.
func (r *run) findSaved() home.SavedRun {
	var nearest home.SavedRun
	folder, _ := filepath.EvalSymlinks(r.Client.Folder) // A folder that is not there is reported later.
	for _, saved := range r.Policy.Settings().Runs {
		if sandbox.Within(saved.Project, folder) && len(saved.Project) > len(nearest.Project) {
			nearest = saved
		}
	}
	return nearest
}

// withoutMissingPaths leaves out the saved paths that are gone, which would else stop every run.
func withoutMissingPaths(flags home.RunFlags) home.RunFlags {
	isMissing := func(path string) bool {
		_, err := os.Lstat(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return false
		}
		ui.Warn(fmt.Errorf("%s is not there, so its saved flag does nothing in this run", path))
		return true
	}
	flags.Read = slices.DeleteFunc(slices.Clone(flags.Read), isMissing)
	flags.Write = slices.DeleteFunc(slices.Clone(flags.Write), isMissing)
	flags.Hide = slices.DeleteFunc(slices.Clone(flags.Hide), isMissing)
	return flags
}

// saveFlags carries out --save and --forget. It is called once the flags are known to work.
func (r *run) saveFlags() error {
	if !r.Save && !r.Forget {
		return nil
	}
	project, err := sandbox.FindProject(r.Client.Folder)
	if err != nil {
		return err
	}
	folder := project.Root
	if !r.Save && r.toSave.Project != "" {
		folder = r.toSave.Project
	}
	if _, err := r.Home.SaveRunFlags(folder, r.toSave.RunFlags); err != nil {
		return err
	}
	if words := r.toSave.Words(); len(words) > 0 {
		ui.Say(fmt.Sprintf("Every run in %s now gets: %s", folder, strings.Join(words, " ")))
	} else {
		ui.Say(fmt.Sprintf("No flags are saved for %s now.", folder))
	}
	return nil
}

// program returns the command's first word, or "" if there is no command.
func (o Options) program() string {
	if len(o.Command) == 0 {
		return ""
	}
	return o.Command[0]
}
