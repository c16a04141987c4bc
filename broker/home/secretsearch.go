package home

import (
	"maps"
	"slices"
	"strings"

	"github.com/warden/warden/keychain"
)

// SecretListing describes one value of a secret. It has no place for the value.
type SecretListing struct {
	SecretID
	keychain.Info
	Presets []string `json:"presets"`
}

// Secrets lists the values that have every word of query in their name, environment, tags, note or targets, or in the
// name or login of one of their presets.
func (p *Policy) Secrets(query string) []SecretListing {
	return p.SecretsFor(query, func(string) bool { return true })
}

// SecretsFor is Secrets for someone who may know of only some presets. The others are neither listed nor searched.
func (p *Policy) SecretsFor(query string, knows func(preset string) bool) []SecretListing {
	words := strings.Fields(strings.ToLower(query))
	var found []SecretListing
	for _, key := range slices.Sorted(maps.Keys(p.manifest.Secrets)) {
		s := SecretListing{SecretID: parseKey(key), Info: p.manifest.Secrets[key]}
		s.Presets = slices.DeleteFunc(p.Users(s.Name), func(name string) bool { return !knows(name) })
		if containsAll(p.searchedText(s), words) {
			found = append(found, s)
		}
	}
	return found
}

func (p *Policy) searchedText(s SecretListing) string {
	parts := slices.Concat([]string{s.Name, s.Env, s.Note}, s.Tags, s.Origins, s.Presets)
	for _, name := range s.Presets {
		parts = append(parts, p.manifest.Presets[name].Login)
	}
	return strings.ToLower(strings.Join(parts, " "))
}

func containsAll(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}
