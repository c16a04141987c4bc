package clients

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// jsonFormat is JSON that may have comments and trailing commas, with the servers under key.
type jsonFormat struct {
	key   string
	typed bool // an entry says that it is "stdio"
}

const byteOrderMark = "\uFEFF"

func parseJSON(data []byte) (hujson.Value, error) {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	blank, err := measureJSON(data)
	if err != nil {
		return hujson.Value{}, err
	}
	// A file with nothing but comments is what some editors start with.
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
	root = root.Clone()
	root.Standardize()
	var file, servers map[string]jsontext.Value
	var entry *Entry
	for _, step := range []func() error{
		func() error { return json.Unmarshal(root.Pack(), &file, jsontext.AllowInvalidUTF8(true)) },
		func() error { return unmarshalPresent(file[f.key], &servers) },
		func() error { return unmarshalPresent(servers[entryName], &entry) },
	} {
		if step() != nil { // its text could quote another server's token
			return nil, fmt.Errorf("it repeats a key, or %s is not an object of servers", f.key)
		}
	}
	return entry, nil
}

func unmarshalPresent(value jsontext.Value, into any) error {
	if value == nil {
		return nil
	}
	return json.Unmarshal(value, into)
}

func (f jsonFormat) set(data []byte, entry *Entry) ([]byte, error) {
	root, err := parseJSON(data)
	if err != nil {
		return nil, err
	}
	e := editor{root: &root, unit: "  ", newline: "\n"}
	if top, ok := root.Value.(*hujson.Object); ok && len(top.Members) > 0 {
		if before := top.Members[0].Name.BeforeExtra; bytes.Contains(before, []byte("\n")) {
			e.unit = string(before[len(bytes.TrimRight(before, " \t")):])
		}
	}
	if bytes.Contains(data, []byte("\r\n")) {
		e.newline = "\r\n"
	}
	if entry == nil {
		err = root.Patch(fmt.Appendf(nil, `[{"op":"remove","path":"/%s/%s"}]`, f.key, entryName))
	} else {
		err = errors.Join(e.ensureObject(f.key), e.ensureObject(f.key, entryName))
		if f.typed {
			err = errors.Join(err, e.put("stdio", f.key, entryName, "type"))
		}
		err = errors.Join(err, e.put(entry.Command, f.key, entryName, "command"), e.put(entry.Args, f.key, entryName, "args"))
	}
	if bytes.HasPrefix(data, []byte(byteOrderMark)) {
		return append([]byte(byteOrderMark), root.Pack()...), err
	}
	return root.Pack(), err
}

// editor adds members in the file's own indentation. hujson's Format would restyle all of it.
type editor struct {
	root          *hujson.Value
	unit, newline string
}

func pointer(path []string) string { return strings.TrimSuffix("/"+strings.Join(path, "/"), "/") }

func (e editor) ensureObject(path ...string) error {
	if found := e.root.Find(pointer(path)); found != nil && found.Value.Kind() == '{' {
		return nil
	}
	return e.put(struct{}{}, path...)
}

func (e editor) put(value any, path ...string) error {
	isNew := e.root.Find(pointer(path)) == nil
	text, err := json.Marshal(value, jsontext.SpaceAfterComma(true))
	if err != nil {
		return err
	}
	if !isNew {
		parsed, err := hujson.Parse(text)
		e.root.Find(pointer(path)).Value = parsed.Value
		return err
	}
	if err := e.root.Patch(fmt.Appendf(nil, `[{"op":"add","path":%q,"value":%s}]`, pointer(path), text)); err != nil {
		return err
	}
	parent, ok := e.root.Find(pointer(path[:len(path)-1])).Value.(*hujson.Object)
	if !ok {
		return errors.New("it is not an object")
	}
	onOwnLine := func(extra hujson.Extra, depth int) hujson.Extra {
		return append(bytes.Clone(bytes.TrimRight(extra, " \t\r\n")), e.newline+strings.Repeat(e.unit, depth)...)
	}
	added := &parent.Members[len(parent.Members)-1]
	added.Name.BeforeExtra, added.Value.BeforeExtra = onOwnLine(added.Name.BeforeExtra, len(path)), hujson.Extra(" ")
	parent.AfterExtra = onOwnLine(parent.AfterExtra, len(path)-1)
	return nil
}
