package preset

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed templates/*.toml
var templates embed.FS

// Template returns the file of the built-in preset called name.
func Template(name string) ([]byte, bool) {
	data, err := templates.ReadFile("templates/" + name + ".toml")
	return data, err == nil
}

// TemplateNames lists the built-in presets, sorted.
func TemplateNames() []string {
	names, _ := fs.Glob(templates, "templates/*.toml")
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".toml")
	}
	return names
}
