// Package bodytext puts a request's body into a form that a person can judge.
//
// The form leaves nothing out. A JSON body is shown first, with a reference in place of each value that reads better
// on lines of its own. Those values follow as numbered parts, each under a heading that says how it was decoded. So a
// long file cannot push a later member out of sight. Each line of a part has a margin, so none can pass for a heading.
package bodytext

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/rawjson"
)

// Indenting multiplies a body's size by its depth, so a body that is past one of these has no readable form.
const (
	maxBodyBytes = 1 << 20
	maxDepth     = 16
)

var (
	errTooLarge     = errors.New("the body is too large or too deep to lay out")
	errRepeatedName = errors.New("two names differ only in letter case")
)

// API says what the upstream makes of a body, where the body itself does not.
type API struct {
	// GraphQL is set if "query" holds a document, and "contents" a file in base64.
	GraphQL bool
	// Base64Content is set if "content" holds a file in base64, though no "encoding" says so.
	Base64Content bool
	// Seen, if set, may hold the file that an edit's "sha" names.
	Seen *SeenFiles
}

// JSON returns the readable form of a JSON body, or "" if it would only be indented.
// A body that repeats a name, in any letter case, has none, since servers differ on which value counts.
func JSON(body []byte, api API) string {
	if len(body) > maxBodyBytes || !jsontext.Value(body).IsValid() {
		return ""
	}
	f := form{api: api}
	if jsontext.Value(body).Kind() == '[' {
		f.requestDepth = 1
	}
	if err := f.writeValue(body, 0); err != nil || len(f.parts) == 0 {
		return ""
	}
	return f.String()
}

// GraphQL returns the readable form of a body that is one GraphQL document, or "" if there is none.
func GraphQL(document []byte) string {
	var f form
	if len(document) > maxBodyBytes || f.addDocument(string(document)) == "" {
		return ""
	}
	return strings.TrimLeft(f.String(), "\n")
}

// A form is a readable form in the making.
type form struct {
	api API
	// requestDepth is where the members of a GraphQL request are. A "query" any deeper is a variable.
	requestDepth int

	json  strings.Builder
	parts []part
}

func (f *form) String() string {
	var text strings.Builder
	text.WriteString(f.json.String())
	for i, p := range f.parts {
		fmt.Fprintf(&text, "\n\nPart %d: %s", i+1, p.heading)
		p.writeLines(&text)
	}
	return text.String()
}

// add returns the reference to the part.
func (f *form) add(p part) string {
	f.parts = append(f.parts, p)
	return fmt.Sprintf("<part %d>", len(f.parts))
}

func (f *form) writeValue(value jsontext.Value, depth int) error {
	if depth > maxDepth || f.json.Len() > maxBodyBytes {
		return errTooLarge
	}
	switch value.Kind() {
	case '{':
		return f.writeObject(value, depth)
	case '[':
		return f.writeArray(value, depth)
	default:
		f.json.Write(value)
		return nil
	}
}

func (f *form) writeObject(object jsontext.Value, depth int) error {
	f.json.WriteString("{")
	about := describe(object)
	seen := map[string]bool{}
	for name, value := range rawjson.Members(object) {
		folded := strings.ToLower(strings.ToUpper(name))
		if seen[folded] {
			return errRepeatedName
		}
		f.beginItem(len(seen), depth)
		seen[folded] = true
		quoted, err := jsontext.AppendQuote(nil, name)
		if err != nil {
			return err
		}
		fmt.Fprintf(&f.json, "%s: ", quoted)
		if reference := f.addMember(name, value, about, depth); reference != "" {
			f.json.WriteString(reference)
		} else if err := f.writeValue(value, depth+1); err != nil {
			return err
		}
	}
	f.end("}", len(seen), depth)
	return nil
}

func (f *form) writeArray(array jsontext.Value, depth int) error {
	f.json.WriteString("[")
	items := rawjson.Items(array)
	for i, item := range items {
		f.beginItem(i, depth)
		if err := f.writeValue(item, depth+1); err != nil {
			return err
		}
	}
	f.end("]", len(items), depth)
	return nil
}

func (f *form) beginItem(index, depth int) {
	if index > 0 {
		f.json.WriteString(",")
	}
	f.json.WriteString(newLine(depth + 1))
}

func (f *form) end(bracket string, count, depth int) {
	if count > 0 {
		f.json.WriteString(newLine(depth))
	}
	f.json.WriteString(bracket)
}

func newLine(depth int) string { return "\n" + strings.Repeat("  ", min(depth, maxDepth)) }

// siblings is what the members of an object say about the file that it may hold.
type siblings struct{ encoding, path, sha string }

func describe(object jsontext.Value) siblings {
	var about siblings
	for name, value := range rawjson.Members(object) {
		switch name {
		case "encoding":
			about.encoding, _ = rawjson.Scalar(value)
		case "sha":
			about.sha, _ = rawjson.Scalar(value)
		case "path", "file_path":
			about.path, _ = rawjson.Scalar(value)
		}
	}
	return about
}

// addMember makes a part of a member's value, and returns its reference. It returns "" if the value stays in place.
func (f *form) addMember(name string, value jsontext.Value, about siblings, depth int) string {
	if value.Kind() != '"' {
		return ""
	}
	text, _ := rawjson.Scalar(value)
	if f.api.GraphQL && name == "query" && depth == f.requestDepth {
		if reference := f.addDocument(text); reference != "" {
			return reference
		}
	}
	if f.holdsBase64(name, about) {
		if reference := f.addFile(text, about); reference != "" {
			return reference
		}
	}
	// A short text is easier to find in its place.
	const shortBytes = 200
	if len(text) > shortBytes && strings.Contains(text, "\n") {
		return f.add(textPart("JSON text, unescaped", text))
	}
	return ""
}

// addFile makes a part of a file, after one of its changes if those are known. It returns "" unless encoded is base64
// that every server decodes alike, which may be broken into lines.
func (f *form) addFile(encoded string, about siblings) string {
	decoded, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil {
		return ""
	}
	content := string(decoded)
	if f.api.Seen != nil {
		if changes, ok := f.api.Seen.changes(about.sha, content); ok {
			changes.heading = fmt.Sprintf("in part %d, %s", len(f.parts)+2, changes.heading)
			f.add(changes)
		}
	}
	return f.add(filePart(content, about.path))
}

func (f *form) holdsBase64(name string, about siblings) bool {
	switch name {
	case "content":
		return f.api.Base64Content || about.encoding == "base64"
	case "contents":
		return f.api.GraphQL && about.path != ""
	default:
		return name == "content_base64"
	}
}
