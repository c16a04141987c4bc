package home_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warden/warden/broker/home"
)

func TestTheNearestProjectFileCountsHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	writeFile(t, filepath.Join(top, home.ProjectFile), "default_env = 'prod'")
	writeFile(t, filepath.Join(top, "a", home.ProjectFile),
		"\uFEFFdefault_env = ' Dev'\r\nallowed_envs = []\r\nallowed_presets = ['shop ']\r\n")
	below := filepath.Join(top, "a", "b")
	must(t, os.Mkdir(below, 0o700))

	project, err := home.FindProject(below)
	must(t, err)
	expectEqual(t, project, home.Project{DefaultEnv: "dev", AllowedEnvs: []string{}, AllowedPresets: []string{"shop"}})
}

func TestAProjectFileThatCannotBeReadIsAnError(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, home.ProjectFile)
	for want, text := range map[string]string{
		"has only default_env": "approval = 'auto'",
		"upgrade":              "version = 2",
		"allowed_envs":         "allowed_envs = ['']",
		"larger than 1 MiB":    strings.Repeat("#", 1<<20+1),
	} {
		writeFile(t, path, text)
		_, err := home.FindProject(dir)
		expectErrorText(t, err, want)
	}
	_, err := home.FindProject(path)
	expectErrorText(t, err, "not a folder")

	must(t, os.Remove(path))
	must(t, os.Mkdir(path, 0o700))
	_, err = home.FindProject(dir)
	expectErrorText(t, err, "not a regular file")
}
