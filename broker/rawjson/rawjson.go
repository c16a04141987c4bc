// Package rawjson walks JSON without decoding its values.
package rawjson

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient reads what most parsers do: JSON with repeated names, or with text that is not UTF-8.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Members yields a JSON object's members in order, repeated names included, as far as it can be read. Values stay raw,
// so a big integer keeps every digit.
func Members(object []byte) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		decoder := jsontext.NewDecoder(bytes.NewBuffer(object), Lenient)
		if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
			return
		}
		for {
			token, err := decoder.ReadToken()
			if err != nil || token.Kind() != '"' {
				return
			}
			name := token.String()
			value, err := decoder.ReadValue()
			// The decoder's own slice is valid only until its next read.
			end := int(decoder.InputOffset())
			lasting := object[end-len(value) : end : end]
			// A name is yielded even if its value cannot be read, since a lenient server may still take it.
			if !yield(name, lasting) || err != nil {
				return
			}
		}
	}
}

// Items returns an array's elements, or else value alone.
func Items(value jsontext.Value) []jsontext.Value {
	var items []jsontext.Value
	if value.Kind() != '[' || json.Unmarshal(value, &items) != nil {
		return []jsontext.Value{value}
	}
	return items
}

// Scalar returns a string, number or boolean as text.
func Scalar(value jsontext.Value) (text string, ok bool) {
	switch value.Kind() {
	case '"':
		unquoted, err := jsontext.AppendUnquote(nil, value)
		return string(unquoted), err == nil
	case '0', 't', 'f':
		return string(value), true
	default:
		return "", false
	}
}
