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

// A jsonEditor adds members in the file's own style, since hujson's Format would restyle all of the file. A path is
// the names that lead to a member from the top.
type jsonEditor struct {
	root *hujson.Value
	// indent is one level of indentation.
	indent  string
	newline string
}

// newJSONEditor edits root, which was parsed from data. It takes its indentation from the first member.
func newJSONEditor(root *hujson.Value, data []byte) jsonEditor {
	e := jsonEditor{root: root, indent: "  ", newline: "\n"}
	if top, isObject := root.Value.(*hujson.Object); isObject && len(top.Members) > 0 {
		before := top.Members[0].Name.BeforeExtra
		if bytes.Contains(before, []byte("\n")) {
			indentStart := len(bytes.TrimRight(before, " \t"))
			e.indent = string(before[indentStart:])
		}
	}
	if bytes.Contains(data, []byte("\r\n")) {
		e.newline = "\r\n"
	}
	return e
}

// pointer writes path as a JSON Pointer. None of the names that Warden uses needs escaping.
func pointer(path []string) string { return strings.TrimSuffix("/"+strings.Join(path, "/"), "/") }

func (e jsonEditor) remove(path ...string) error {
	return e.root.Patch(fmt.Appendf(nil, `[{"op":"remove","path":%q}]`, pointer(path)))
}

// ensureObject puts an empty object at path, unless an object is there.
func (e jsonEditor) ensureObject(path ...string) error {
	if found := e.root.Find(pointer(path)); found != nil && found.Value.Kind() == '{' {
		return nil
	}
	return e.put(struct{}{}, path...)
}

// put sets the member at path. If it is there already, the comments around it stay.
func (e jsonEditor) put(value any, path ...string) error {
	text, err := json.Marshal(value, jsontext.SpaceAfterComma(true))
	if err != nil {
		return err
	}
	existing := e.root.Find(pointer(path))
	if existing == nil {
		return e.add(text, path)
	}
	parsed, err := hujson.Parse(text)
	if err != nil {
		return err
	}
	existing.Value = parsed.Value
	return nil
}

// add makes text the last member of its parent, on a line of its own.
func (e jsonEditor) add(text []byte, path []string) error {
	patch := fmt.Appendf(nil, `[{"op":"add","path":%q,"value":%s}]`, pointer(path), text)
	if err := e.root.Patch(patch); err != nil {
		return err
	}
	parentPath := path[:len(path)-1]
	parent, isObject := e.root.Find(pointer(parentPath)).Value.(*hujson.Object)
	if !isObject {
		return errors.New("it is not an object")
	}
	added := &parent.Members[len(parent.Members)-1]
	added.Name.BeforeExtra = e.startLine(added.Name.BeforeExtra, len(path))
	added.Value.BeforeExtra = hujson.Extra(" ")
	parent.AfterExtra = e.startLine(parent.AfterExtra, len(parentPath))
	return nil
}

// startLine keeps the comments in extra, and follows them with a new line that is indented depth times.
func (e jsonEditor) startLine(extra hujson.Extra, depth int) hujson.Extra {
	comments := bytes.Clone(bytes.TrimRight(extra, " \t\r\n"))
	return append(comments, e.newline+strings.Repeat(e.indent, depth)...)
}
