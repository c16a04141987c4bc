package gitconfig

import "slices"

var addressKeys = []string{"remote.*.url", "remote.*.pushurl", "submodule.*.url"}

// Addresses returns the URLs of the file's remotes and submodules.
func (f *File) Addresses() []string {
	var addresses []string
	for _, entry := range f.Entries() {
		if slices.Contains(addressKeys, entry.Key.Pattern()) {
			addresses = append(addresses, entry.Value)
		}
	}
	return addresses
}

// Rerouted returns entries with route(URL) in place of the URL of each url.URL.insteadOf and pushInsteadOf. Git
// rewrites an address only once, so no further setting could undo one of these.
func Rerouted(entries []Entry, route func(address string) string) []Entry {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if address, isNamed := entry.Key.Subsection(); isNamed && entry.Key.Section() == "url" {
			entries[i].Key = Key("url." + route(address) + "." + entry.Key.Name())
		}
	}
	return entries
}
