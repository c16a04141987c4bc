package clients

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// jsonFormat is JSON that may have comments and trailing commas.
type jsonFormat struct {
	// key is the member that holds the servers.
	key string
	// typed is set if an entry must say that its type is "stdio".
	typed bool
}

const byteOrderMark = "\uFEFF"

// parseJSON takes a file with nothing but comments, which some editors start with, for an empty object.
func parseJSON(data []byte) (hujson.Value, error) {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	blank, err := measureJSON(data)
	if err != nil {
		return hujson.Value{}, err
	}
	if blank {
		data = bytes.Clone(data)
		if len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
			data = append(data, '\n')
		}
		data = append(data, "{}\n"...)
	}
	return hujson.Parse(data)
}

func (f jsonFormat) get(data []byte) (*Entry, error) {
	root, err := parseJSON(data)
	if err != nil {
		return nil, err
	}
	// Standardize blanks out comments in place, and root shares its bytes with data.
	root = root.Clone()
	root.Standardize()
	entry, err := f.decodeEntry(root.Pack())
	if err != nil {
		// The decoder's own error could quote another server's token.
		return nil, fmt.Errorf("it repeats a key, or %s is not an object of servers", f.key)
	}
	return entry, nil
}

// decodeEntry finds Warden's entry in standard JSON.
func (f jsonFormat) decodeEntry(data []byte) (*Entry, error) {
	var file map[string]jsontext.Value
	if err := json.Unmarshal(data, &file, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	var servers map[string]jsontext.Value
	if err := unmarshalIfPresent(file[f.key], &servers); err != nil {
		return nil, err
	}
	var entry *Entry
	err := unmarshalIfPresent(servers[entryName], &entry)
	return entry, err
}

func unmarshalIfPresent(value jsontext.Value, into any) error {
	if value == nil {
		return nil
	}
	return json.Unmarshal(value, into)
}

func (jsonFormat) isComplete(Entry) bool { return true }

func (f jsonFormat) set(data []byte, entry *Entry) ([]byte, error) {
	root, err := parseJSON(data)
	if err != nil {
		return nil, err
	}
	editor := newJSONEditor(&root, data)
	if entry == nil {
		err = editor.remove(f.key, entryName)
	} else {
		err = f.putEntry(editor, *entry)
	}
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte(byteOrderMark)) {
		return append([]byte(byteOrderMark), root.Pack()...), nil
	}
	return root.Pack(), nil
}

func (f jsonFormat) putEntry(editor jsonEditor, entry Entry) error {
	if err := editor.ensureObject(f.key); err != nil {
		return err
	}
	if err := editor.ensureObject(f.key, entryName); err != nil {
		return err
	}
	if f.typed {
		if err := editor.put("stdio", f.key, entryName, "type"); err != nil {
			return err
		}
	}
	if err := editor.put(entry.Command, f.key, entryName, "command"); err != nil {
		return err
	}
	return editor.put(entry.Args, f.key, entryName, "args")
}
