package gitconfig

import "slices"

// ChangedKeys returns the keys that have other values in after than in before.
func ChangedKeys(before, after *File) []Key {
	old := before.byKey()
	current := after.byKey()
	var keys []Key
	for _, entry := range slices.Concat(after.Entries(), before.Entries()) {
		if !slices.Equal(old[entry.Key], current[entry.Key]) {
			keys = append(keys, entry.Key)
		}
		delete(old, entry.Key)
		delete(current, entry.Key)
	}
	return keys
}

func (f *File) byKey() map[Key][]Entry {
	entries := map[Key][]Entry{}
	for _, entry := range f.Entries() {
		entries[entry.Key] = append(entries[entry.Key], entry)
	}
	return entries
}

// Clone returns a file that can be edited apart from f.
func (f *File) Clone() *File { return &File{hasMark: f.hasMark, pieces: slices.Clone(f.pieces)} }

// GetShown returns the entries that key has once the file is without its tokens.
func (f *File) GetShown(key Key) []Entry {
	var entries []Entry
	for _, entry := range f.behind(key) {
		if plain, ok := entry.WithoutTokens(); ok {
			entries = append(entries, plain)
		}
	}
	return entries
}

// behind returns the entries whose key is key once it is without its tokens.
func (f *File) behind(key Key) []Entry {
	name := key.Name()
	return slices.DeleteFunc(f.Entries(), func(entry Entry) bool {
		return entry.Key.Name() != name || entry.Key != key && entry.Key.WithoutTokens() != key
	})
}

// SetShown is Set for entries from a copy that had no tokens. An entry that the copy lacked stays, and one that is as
// it was shown keeps its token.
func (f *File) SetShown(key Key, entries []Entry) {
	entries = slices.Clone(entries)
	var hidden []Entry
	kept := map[Key][]Entry{key: nil}
	for _, entry := range f.behind(key) {
		plain, isShown := entry.WithoutTokens()
		if _, ok := kept[entry.Key]; !ok {
			kept[entry.Key] = nil
		}
		if i := slices.Index(entries, plain); isShown && i >= 0 {
			entries[i] = entry
		} else if !isShown && !slices.Contains(entries, entry) {
			hidden = append(hidden, entry)
		}
	}
	for _, entry := range slices.Concat(hidden, entries) {
		kept[entry.Key] = append(kept[entry.Key], entry)
	}
	for each, values := range kept {
		f.Set(each, values)
	}
}
