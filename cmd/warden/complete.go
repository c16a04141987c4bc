package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/cmd/warden/internal/clients"
	"github.com/warden/warden/preset"
)

// A wordSource lists what the shell may offer, given the arguments that came before. It has no way to show an error,
// so on a failure it offers nothing.
type wordSource func(earlier []string) []string

// addCompletions tells the shell which arguments and flags take a name that Warden knows.
func (a *app) addCompletions(root *cobra.Command) {
	argumentSources := a.argumentSources()
	flagSources := a.flagSources()
	for _, command := range commandsUnder(root) {
		path := strings.TrimPrefix(command.CommandPath(), "warden ")
		if sources, ok := argumentSources[path]; ok {
			command.ValidArgsFunction = completeArguments(sources)
		}
		if path == "preset add" {
			completeFlags(command, a.keySources())
		}
		completeFlags(command, flagSources)
		// This fails only for a command that has no such flag.
		_ = command.RegisterFlagCompletionFunc("template", completeTemplate)
	}
}

// argumentSources has, by command, a source for each argument in turn.
func (a *app) argumentSources() map[string][]wordSource {
	return map[string][]wordSource{
		"approval":         {a.presetNames, approvalNames},
		"call":             {a.presetNames, a.methodsAndTools},
		"confirm":          {a.presetNames},
		"install":          {clientNames},
		"key remove":       {a.keyNames},
		"preset add":       {templateNames},
		"preset add-query": {a.presetNames},
		"preset allow":     {a.presetNames, commonMethods},
		"preset edit":      {a.presetNames},
		"preset grant":     {a.presetNames},
		"preset remove":    {a.presetNames},
		"preset show":      {a.presetNames},
		"preset test":      {a.presetNames, a.methodsAndTools},
		"preset trust":     {a.presetNames},
		"preset upgrade":   {a.presetNames},
		"secret edit":      {a.secretNames},
		"secret remove":    {a.secretNames},
		"secret rotate":    {a.secretNames},
	}
}

// flagSources has the flags that mean the same on every command.
func (a *app) flagSources() map[string]wordSource {
	return map[string]wordSource{
		"approval": approvalNames,
		"decision": fixedWords(audit.Decisions...),
		"env":      a.envNames,
		"preset":   a.presetNames,
		"store":    fixedWords("keychain", "file"),
	}
}

// keySources has the flags that registerKeyFlags makes of the kinds' keys.
func (a *app) keySources() map[string]wordSource {
	sources := map[string]wordSource{"type": fixedWords(kinds.Types()...), "tls": fixedWords("verify", "off")}
	for _, key := range kinds.Keys() {
		if key.Type == preset.SecretName {
			sources[key.FlagName()] = a.secretNames
		}
	}
	return sources
}

func completeArguments(sources []wordSource) cobra.CompletionFunc {
	return func(c *cobra.Command, earlier []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(earlier) >= len(sources) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return sources[len(earlier)].complete(c, earlier, typed)
	}
}

func completeFlags(command *cobra.Command, sources map[string]wordSource) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if source, ok := sources[flag.Name]; ok {
			// This fails only if the flag has a completion already, which then stands.
			_ = command.RegisterFlagCompletionFunc(flag.Name, source.complete)
		}
	})
}

// complete is a cobra.CompletionFunc. It offers the words that start with what has been typed.
func (s wordSource) complete(_ *cobra.Command, earlier []string, typed string) ([]string, cobra.ShellCompDirective) {
	var matches []string
	for _, word := range s(earlier) {
		if strings.HasPrefix(word, typed) {
			matches = append(matches, word)
		}
	}
	// A secret is listed once for each of its environments.
	return slices.Compact(matches), cobra.ShellCompDirectiveNoFileComp
}

func fixedWords[Word ~string](all ...Word) wordSource {
	return func([]string) []string {
		var words []string
		for _, word := range all {
			words = append(words, string(word))
		}
		return words
	}
}

var approvalNames = fixedWords(preset.Approvals...)

var commonMethods = fixedWords("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")

func templateNames([]string) []string { return preset.TemplateNames() }

// completeTemplate offers the built-in templates, and lets the shell offer files if none fits.
func completeTemplate(c *cobra.Command, earlier []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, directive := wordSource(templateNames).complete(c, earlier, typed)
	if len(names) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return names, directive
}

func clientNames([]string) []string {
	all, _ := clients.All()
	return all.Names()
}

func (a *app) presetNames([]string) []string {
	if a.open() != nil {
		return nil
	}
	names, _ := a.home.PresetNames()
	// A file's name can be anything, and a shell would be handed it.
	return slices.DeleteFunc(names, func(name string) bool { return preset.CheckName(name) != nil })
}

// methodsAndTools offers the ways to call the preset that the first argument names.
func (a *app) methodsAndTools(earlier []string) []string {
	var words []string
	for _, k := range a.possibleKinds(earlier[0]) {
		if k == httpapi.Kind {
			words = append(words, commonMethods(nil)...)
		}
		words = append(words, k.ToolNames()...)
	}
	return words
}

// possibleKinds returns a preset's kind, or every kind if the preset cannot be read, as inside a sandbox.
func (a *app) possibleKinds(presetName string) kind.Set {
	policy, ok := a.policyIfReadable()
	if !ok {
		return kinds
	}
	file, _ := policy.Preset(presetName) // An unconfirmed preset has a kind too.
	if file.Preset == nil {
		return kinds
	}
	return kind.Set{file.Kind}
}

func (a *app) envNames([]string) []string {
	policy, ok := a.policyIfReadable()
	if !ok {
		return nil
	}
	return policy.Envs()
}

func (a *app) secretNames([]string) []string {
	policy, ok := a.policyIfReadable()
	if !ok {
		return nil
	}
	var names []string
	for _, secret := range policy.Secrets("") {
		names = append(names, secret.Name)
	}
	return names
}

func (a *app) keyNames([]string) []string {
	policy, ok := a.policyIfReadable()
	if !ok {
		return nil
	}
	var names []string
	for _, key := range policy.Keys() {
		names = append(names, key.Name)
	}
	return names
}

func (a *app) policyIfReadable() (*home.Policy, bool) {
	if a.open() != nil {
		return nil, false
	}
	policy, err := a.home.Policy()
	return policy, err == nil
}
