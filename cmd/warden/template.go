package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const emptyPreset = "# After editing this file, run `warden confirm`.\nversion = 1\n"

// headerTables maps each flag that gives one header to the table that it writes.
var headerTables = map[string]string{"header": "headers", "default-header": "default_headers"}

func presetTemplates() *cobra.Command {
	type entry struct {
		Name        string   `json:"name"`
		Description string   `json:"description"`
		Secrets     []string `json:"secrets"`
		Needs       []string `json:"needs"`
		Token       string   `json:"token"`
	}
	var asJSON bool
	command := &cobra.Command{
		Use: "templates", Short: "List the built-in presets", Example: "  warden preset templates", Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error {
			var all []entry
			for _, name := range preset.TemplateNames() {
				template, _ := preset.FindTemplate(name)
				p, err := preset.Parse(name, template.Data)
				if err != nil {
					return err
				}
				all = append(all, entry{name, p.Description, p.Secrets(), template.Needs, template.Token})
			}
			return printList(all, asJSON, "", []string{"NAME", "DESCRIPTION"}, func(t entry) []string { return []string{t.Name, t.Description} })
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

// chooseTemplate returns what a new preset starts from. named is the value of --template.
func chooseTemplate(name, named string, keys *pflag.FlagSet) (preset.Template, error) {
	wanted := cmp.Or(named, name)
	template, ok := preset.FindTemplate(strings.ToLower(wanted))
	if named == "" && keys.Changed("base-url") && (!ok || givesCredentialAndPaths(keys)) {
		return preset.Template{Data: []byte(emptyPreset)}, nil
	}
	if !ok {
		return template, usagef("%s is not a template; give --base-url, or one that `warden preset templates` lists",
			wanted)
	}
	for _, flag := range template.Needs {
		key := strings.TrimPrefix(flag, "--")
		if !keys.Changed(key) && !replacesAuth(keys, key) {
			return template, usagef("template %s needs %s", wanted, strings.Join(template.Needs, ", "))
		}
	}
	return template, nil
}

// givesCredentialAndPaths reports whether the flags make a whole preset. Such a preset inherits nothing, whatever
// its name, since a template's rules would admit more than the flags say.
func givesCredentialAndPaths(keys *pflag.FlagSet) bool {
	namesSecret := false
	keys.VisitAll(func(flag *pflag.Flag) {
		if takes, _ := pflag.UnquoteUsage(flag); flag.Changed && takes == "secret" {
			namesSecret = true
		}
	})
	return namesSecret && (keys.Changed("allowed-paths") || keys.Changed("graphql-path"))
}

func keyOf(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

// replacesAuth reports whether key belongs to one way to authenticate, and the flags choose another.
func replacesAuth(keys *pflag.FlagSet, key string) (replaced bool) {
	schemes := preset.SchemeKeys()
	own, isAuth := schemes[keyOf(key)]
	keys.VisitAll(func(flag *pflag.Flag) {
		if scheme, ok := schemes[keyOf(flag.Name)]; isAuth && ok && flag.Changed && scheme != own {
			replaced = true
		}
	})
	return replaced
}

// composePreset writes the given flags into a template.
func composePreset(template preset.Template, keys *pflag.FlagSet) ([]byte, error) {
	file, err := tomlfile.Open("the preset", template.Data)
	if err != nil {
		return nil, err
	}
	if original, notTemplate := preset.Parse("template", template.Data); notTemplate == nil {
		err = moveService(file, original, keys)
	}
	for key := range preset.SchemeKeys() {
		if replacesAuth(keys, key) {
			err = errors.Join(err, file.Set(key, nil))
		}
	}
	keys.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && err == nil {
			err = setKey(file, flag)
		}
	})
	return file.Bytes(), err
}

// moveService fits a template to a self-hosted copy of its service, which shares
// no origin with the public one, but has its API under the same path.
func moveService(file *tomlfile.File, original *preset.Preset, keys *pflag.FlagSet) error {
	public, err := url.Parse(original.BaseURL)
	if err != nil {
		return err
	}
	withPath := func(given string) string {
		return strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(given), "/"), public.Path) + public.Path
	}
	if perEnv, ok := keys.Lookup("env-base-url").Value.(pflag.SliceValue); ok {
		pairs := perEnv.GetSlice()
		for i := range pairs {
			pairs[i] = withPath(pairs[i])
		}
		err = perEnv.Replace(pairs)
	}
	if baseURL := keys.Lookup("base-url"); baseURL.Changed {
		if err = errors.Join(err, baseURL.Value.Set(withPath(baseURL.Value.String()))); baseURL.Value.String() != original.BaseURL {
			err = errors.Join(err, file.Set("service_origins", nil))
		}
	}
	return err
}

// setKey writes a flag's value under its name, with underscores.
func setKey(file *tomlfile.File, flag *pflag.Flag) error {
	switch value := flag.Value.(type) {
	case *listFlag:
		return file.Set(keyOf(flag.Name), []string(*value))
	case pflag.SliceValue:
		return setPairs(file, flag.Name, value.GetSlice())
	}
	if number, err := strconv.Atoi(flag.Value.String()); err == nil && flag.Value.Type() == "int" {
		return file.Set(keyOf(flag.Name), number)
	}
	if flag.Value.String() == "" {
		return usagef("--%s is empty", flag.Name)
	}
	return file.Set(keyOf(flag.Name), flag.Value.String())
}

// setPairs writes the flags that name an entry of a table.
func setPairs(file *tomlfile.File, flag string, values []string) error {
	separator := "="
	key := "env.%s." + keyOf(strings.TrimPrefix(flag, "env-"))
	if table, ok := headerTables[flag]; ok {
		separator = ":"
		key = table + ".%s"
	}
	pairs, err := splitPairs("--"+flag, values, separator)
	for _, pair := range pairs {
		name := strings.TrimSpace(pair.Name)
		if preset.CheckName(name) != nil || strings.Contains(name, ".") {
			return usagef("--%s needs a name before its %q", flag, separator)
		}
		if flag == "header" {
			// A fixed header takes the place of the template's default. --default-header is written after this.
			err = errors.Join(err, file.Set("default_headers."+name, nil))
		}
		err = errors.Join(err, file.Set(fmt.Sprintf(key, name), strings.TrimSpace(pair.Value)))
	}
	return err
}
