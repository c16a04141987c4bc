package agent

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/cmd/warden/internal/sandbox"
	"github.com/warden/warden/cmd/warden/internal/sandbox/mask"
)

// A settingsFile is one that the user changes on the host, and the agent inside, as when it is told to trust a
// folder. The two are merged key by key, into the agent's own file alone.
type settingsFile struct {
	name string
	// only, if it is set, are the keys that are shown, besides the switches and counters at the top.
	only []string
	// unmasked are the keys whose tokens are the agent's own, or only look like tokens.
	unmasked []string
	// keyNames are the keys whose values name further variables with the model's key.
	keyNames []string
	// byFolder are the keys that are folders' paths. Only the project's are shown, and what it has inherited from
	// the folders above it.
	byFolder, inherited string
	// folderKey is the member by which an object in a list says that it is one folder's.
	folderKey string
	// defaults hold inside unless the user has set them, and overrides always.
	defaults, overrides []preference
}

// A preference is a value that the agent needs in a sandbox.
type preference struct {
	key   jsontext.Pointer
	value any
	// needsTable is set if the value makes sense only where the user has the table that it is in.
	needsTable bool
}

// A source is one file of the host's settings, without what concerns other projects. It still has its tokens.
type source struct {
	settingsFile
	values leaves
}

// forProject returns the values of host that the project at root may see.
func (f settingsFile) forProject(host document, root string) leaves {
	if f.only != nil {
		maps.DeleteFunc(host, func(name string, value any) bool {
			return !isSwitchOrCounter(value) && !isUnder(jsontext.Pointer("").AppendToken(name), f.only...)
		})
	}
	if f.byFolder != "" {
		maps.DeleteFunc(host.table(jsontext.Pointer(f.byFolder).Parent()), func(folder string, _ any) bool {
			folder = filepath.Clean(folder)
			return !sandbox.Within(root, folder) && !sandbox.Within(folder, root)
		})
	}
	values := host.leaves()
	for key, value := range values {
		if f.isAboveProject(key, root) && !isUnder(key, f.inherited) {
			delete(values, key)
		} else if list, isList := value.([]any); isList && f.folderKey != "" {
			values[key] = slices.DeleteFunc(list, func(item any) bool { return f.isElsewhere(item, root) })
		}
	}
	return values
}

func isSwitchOrCounter(value any) bool {
	switch value.(type) {
	case bool, float64:
		return true
	default:
		return false
	}
}

func (f settingsFile) isAboveProject(key jsontext.Pointer, root string) bool {
	entry := matchingParent(key, f.byFolder)
	return entry != "" && !sandbox.Within(root, filepath.Clean(entry.LastToken()))
}

func (f settingsFile) isElsewhere(item any, root string) bool {
	object, _ := item.(map[string]any)
	folder, isNamed := object[f.folderKey].(string)
	return isNamed && !sandbox.Within(root, filepath.Clean(folder))
}

// modelKeys returns the variables that the settings name for the model's key.
func (s source) modelKeys() []string {
	var names []string
	for _, value := range s.values.under(s.keyNames...) {
		if name, isText := value.(string); isText {
			names = append(names, name)
		}
	}
	return names
}

// shown returns what the agent is given of the settings.
func (s source) shown(masker mask.Masker) (leaves, error) {
	doc := document{}
	doc.setAll(s.values)
	data, err := doc.encode(s.name)
	if err != nil {
		return nil, errMalformed
	}
	data, err = masker.Text(s.name, data)
	if err != nil {
		return nil, err
	}
	doc, err = decode(s.name, data)
	if err != nil {
		return nil, err
	}
	doc.setAll(s.values.under(s.unmasked...))
	for _, wanted := range s.defaults {
		_, isSet := s.values[wanted.key]
		if !isSet && (!wanted.needsTable || doc.table(wanted.key.Parent()) != nil) {
			doc.set(wanted.key, wanted.value)
		}
	}
	for _, wanted := range s.overrides {
		doc.set(wanted.key, wanted.value)
	}
	return doc.leaves(), nil
}

// digests has the digest of each value that the agent was last given of one file.
type digests map[jsontext.Pointer]string

// mergeSettings brings what the user has changed since the last start into the agent's own file. It returns what the
// agent has now been given.
func (s *State) mergeSettings(name string, shown leaves, given digests) (digests, error) {
	own, err := readDocument(name, s.ownPath(name))
	if err != nil || len(own) == 0 { // The command has removed or broken it, so it starts anew.
		own = document{}
		given = nil
	}
	before := digest(own)
	for key := range given {
		if _, isStillThere := shown[key]; !isStillThere {
			own.remove(key)
		}
	}
	now := digests{}
	for key, value := range shown {
		now[key] = digest(value)
		if now[key] != given[key] {
			own.set(key, value)
		}
	}
	if err == nil && digest(own) == before {
		return now, nil
	}
	return now, s.writeOwn(name, own)
}
