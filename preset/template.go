package preset

import (
	"embed"
	"io/fs"
	"path"
	"slices"
	"strings"
)

//go:embed templates/*.toml
var templates embed.FS

// Template is the file that a preset starts from. Two of its comments are read too.
type Template struct {
	// Name is a built-in template's name, or the absolute path of a team's own file. It is empty for a preset that
	// starts from nothing.
	Name string
	// Data is in UTF-8.
	Data []byte
	// Token, from "# Token:", says where to get the credential.
	Token string
	// Needs, from "# Needs:", lists the flags that have no default.
	Needs []string
}

// NewTemplate reads the comments of data.
func NewTemplate(name string, data []byte) Template {
	t := Template{Name: name, Data: data}
	for line := range strings.Lines(string(data)) {
		comment, isComment := strings.CutPrefix(strings.TrimSpace(line), "#")
		if !isComment {
			continue
		}
		label, text, _ := strings.Cut(comment, ":")
		words := strings.Fields(strings.ReplaceAll(text, ",", " "))
		switch strings.ToLower(strings.TrimSpace(label)) {
		case "token":
			t.Token = strings.TrimSpace(text)
		case "needs":
			t.Needs = append(t.Needs, slices.DeleteFunc(words, isNoFlag)...)
		}
	}
	return t
}

func isNoFlag(word string) bool { return !strings.HasPrefix(word, "--") }

// IsFile reports whether the template is a team's own.
func (t Template) IsFile() bool { return NamesFile(t.Name) }

// NamesFile reports whether a template's name is a path. A bare word never is, so that no file in the working folder
// can pass for a built-in template.
func NamesFile(name string) bool { return strings.ContainsAny(name, `/\.`) }

// FindTemplate returns the built-in template called name.
func FindTemplate(name string) (Template, bool) {
	data, err := templates.ReadFile("templates/" + name + ".toml")
	if err != nil {
		return Template{}, false
	}
	return NewTemplate(name, data), true
}

// TemplateNames lists the templates, sorted.
func TemplateNames() []string {
	names, _ := fs.Glob(templates, "templates/*.toml")
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".toml")
	}
	return names
}
