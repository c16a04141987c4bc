package tools

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/preset"
)

// maxEncodedFields leaves room for the largest query and headers with every character escaped.
const maxEncodedFields = 512 << 10

var errFieldsTooLarge = errors.New("the query's limit is 64 KiB, and the headers' is 16 KiB")

// parseCall reads proxy_http's arguments. Values stay raw, so a big integer keeps every digit.
func parseCall(arguments jsontext.Value) (broker.Call, error) {
	var call broker.Call
	var query, headers, body, selected jsontext.Value
	var binary string
	err := readArguments(arguments, map[string]any{
		"preset": &call.Preset, "env": &call.Env, "path": &call.Path, "method": &call.Method, "query": &query, "headers": &headers,
		"body": &body, "body_base64": &binary, "fields": &selected, "result": &call.Result, "offset": &call.Offset,
	})
	switch call.Preset = strings.TrimSpace(call.Preset); {
	case err != nil:
		return call, err
	case call.Preset == "":
		return call, errors.New("preset is required; list_presets shows them")
	case call.Offset < 0 || call.Offset > 0 && call.Result == "":
		return call, errors.New("offset is a place in a cut result, and goes with result; for an API's own paging use query")
	}
	// A list takes many times its size once decoded, so what is far past the limits is refused before that.
	if len(query)+len(headers) > maxEncodedFields {
		return call, errFieldsTooLarge
	}
	var badQuery, badHeaders, badBody, badFields error
	call.Query, badQuery = queryFields(query)
	call.Headers, badHeaders = fields("headers", headers)
	call.Body, badBody = bodyBytes(body, binary)
	call.Fields, badFields = fieldNames(selected)
	return call, cmp.Or(badQuery, badHeaders, badBody, badFields)
}

func fieldNames(value jsontext.Value) ([]string, error) {
	if value = unwrapped(value); len(value) == 0 {
		return nil, nil
	}
	if len(value) > 8<<10 {
		return nil, errors.New("fields is past the limit of 8 KiB")
	}
	var names []string
	for _, item := range preset.Items(value) {
		text, ok := preset.Scalar(item)
		if !ok {
			return nil, errors.New(`fields must be a list of names, such as ["id", "owner.login"]`)
		}
		names = append(names, preset.SplitList(text)...)
	}
	return names, nil
}

func queryFields(value jsontext.Value) ([]preset.Field, error) {
	if value = unwrapped(value); value.Kind() != '"' {
		return fields("query", value)
	}
	var text string
	if json.Unmarshal(value, &text) == nil && strings.Contains(text, "=") && !strings.HasPrefix(text, "{") {
		if parsed, err := preset.ParseFields(strings.TrimPrefix(text, "?")); err == nil {
			return parsed, nil
		}
	}
	return nil, errors.New("query must be an object")
}

// fields flattens an object of scalars and arrays of scalars, in order.
func fields(argument string, object jsontext.Value) ([]preset.Field, error) {
	var all []preset.Field
	err := eachMember(argument, object, func(name string, value jsontext.Value) error {
		for _, item := range preset.Items(value) {
			text, ok := preset.Scalar(item)
			if !ok && item.Kind() != 'n' {
				return fmt.Errorf("%s.%.40s must be a string, number, boolean or a list of those; write a nested name as a[b]", argument, name)
			}
			if ok {
				all = append(all, preset.Field{Name: name, Value: text})
			}
		}
		return nil
	})
	return all, err
}

// bodyBytes sends a string as its text, and anything else as the JSON that it is.
func bodyBytes(value jsontext.Value, binary string) ([]byte, error) {
	if binary != "" {
		data, err := preset.DecodeBase64(binary)
		if err != nil || len(value) > len(`""`) {
			return nil, errors.New("body_base64 must be base64, and takes the place of body")
		}
		return data, nil
	}
	if value.Kind() != '"' {
		return value, nil
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return nil, errors.New("body is not valid Unicode text")
	}
	return text, nil
}
