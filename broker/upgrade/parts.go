package upgrade

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// entryTables are the arrays of tables that Warden's commands add single entries to.
var entryTables = []string{kind.AllowTable, "always"}

// A part is what an upgrade takes whole, from either the copy or the template: the value of one key, one header, one
// key of an environment, or one entry of entryTables.
type part struct {
	// Setting has the part's dotted key and its value. For an entry, the key is its table.
	preset.Setting
	// digest is of the value, so comments and layout do not count.
	digest string
	// isRule marks a part that says what is allowed, as against a setting that is the user's to choose.
	isRule bool
	// entry counts the entries of one table from 1. It is 0 for any other part.
	entry int
}

// parts are by name, which is a part's key in lower case. An entry's name has its digest too.
type parts map[string]part

func digestOf(value any) string {
	encoded, _ := json.Marshal(value, json.Deterministic(true)) // What cannot be encoded is in no preset that loads.
	return shortHash(string(encoded))
}

// readParts divides a file as it is written, with no defaults filled in. It leaves the record out.
func readParts(keys []preset.Key, name string, data []byte) (parts, error) {
	file, err := tomlfile.Open(name, data)
	if err != nil {
		return nil, err
	}
	var document map[string]any
	if err := file.DecodeKnown(&document); err != nil {
		return nil, err
	}
	all := parts{}
	for written, value := range document {
		key := findKey(keys, strings.ToLower(written))
		switch {
		case key.Name == templateKey || key.Name == stateKey:
		case slices.Contains(entryTables, key.Name):
			all.addEntries(key.Name, value)
		case key.Name == "env" || key.Type == preset.Table && key.Help != "":
			all.addLeaves(key.Name, value)
		default:
			all.add(part{Setting: preset.Setting{Key: key.Name, Value: value}, isRule: isRule(key, value)})
		}
	}
	return all, nil
}

func findKey(keys []preset.Key, name string) preset.Key {
	if at := slices.IndexFunc(keys, func(key preset.Key) bool { return key.Name == name }); at >= 0 {
		return keys[at]
	}
	return preset.Key{Name: name}
}

// isRule takes each list and table for a rule unless its key says otherwise, so a new key errs towards being shown.
func isRule(key preset.Key, value any) bool {
	if key.Role == preset.Personal || key.Choice != "" {
		return false
	}
	switch value.(type) {
	case []any, []map[string]any, map[string]any:
		return true
	default:
		return key.Role == preset.AllowList
	}
}

func (all parts) add(p part) {
	p.digest = digestOf(p.Value)
	name := strings.ToLower(p.Key)
	if p.entry > 0 {
		name += " " + p.digest
	}
	all[name] = p
}

func (all parts) addLeaves(key string, value any) {
	table, isTable := value.(map[string]any)
	if !isTable {
		all.add(part{Setting: preset.Setting{Key: key, Value: value}})
	}
	for name, inner := range table {
		all.addLeaves(key+"."+name, inner)
	}
}

func (all parts) addEntries(table string, value any) {
	entries, _ := value.([]any) // These were written in braces.
	underHeaders, _ := value.([]map[string]any)
	for _, entry := range underHeaders {
		entries = append(entries, entry)
	}
	for i, entry := range entries {
		all.add(part{Setting: preset.Setting{Key: table, Value: entry}, entry: i + 1})
	}
}

// namesIn returns the names that either a or b has, sorted.
func namesIn(a, b parts) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

// isAsByFlag reports whether p stands in data just as its flag would have written it. For a copy with no record, that
// is the only sign of a flag. A hand edit that looks the same is kept like one, so nothing is lost by the mistake.
func (p part) isAsByFlag(keys []preset.Key, data []byte) bool {
	if p.Value == nil || findKey(keys, p.Key).Help == "" {
		return false
	}
	line, err := tomlfile.Encode(map[string]any{p.Key: p.Value})
	return err == nil && bytes.Contains(data, []byte("\n"+strings.TrimSpace(line)))
}
