package preset

import (
	"embed"
	"io/fs"
	"path"
	"strings"
)

//go:embed templates/*.toml
var templates embed.FS

// Template is a built-in preset's file. Two of its comments are read too.
type Template struct {
	// Name is empty for a preset that starts from nothing.
	Name string
	Data []byte
	// Token, from "# Token:", says where to get the credential.
	Token string
	// Needs, from "# Needs:", lists the flags that have no default.
	Needs []string
}

// FindTemplate returns the template called name.
func FindTemplate(name string) (Template, bool) {
	data, err := templates.ReadFile("templates/" + name + ".toml")
	if err != nil {
		return Template{}, false
	}
	t := Template{Name: name, Data: data}
	for line := range strings.Lines(string(data)) {
		if text, ok := strings.CutPrefix(line, "# Token:"); ok {
			t.Token = strings.TrimSpace(text)
		}
		if text, ok := strings.CutPrefix(line, "# Needs:"); ok {
			t.Needs = strings.Fields(text)
		}
	}
	return t, true
}

// TemplateNames lists the templates, sorted.
func TemplateNames() []string {
	names, _ := fs.Glob(templates, "templates/*.toml")
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".toml")
	}
	return names
}
