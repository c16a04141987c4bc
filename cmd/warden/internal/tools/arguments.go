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

// parseCall reads proxy_http's arguments. Values stay raw, so a big integer keeps every digit.
func parseCall(arguments jsontext.Value) (broker.Call, error) {
	var call broker.Call
	var query, headers, body jsontext.Value
	err := readArguments(arguments, map[string]any{
		"preset": &call.Preset, "path": &call.Path, "method": &call.Method, "query": &query, "headers": &headers, "body": &body,
	})
	if err != nil {
		return call, err
	}
	if call.Preset = strings.TrimSpace(call.Preset); call.Preset == "" {
		return call, errors.New("preset is required; list_presets shows them")
	}
	var badQuery, badHeaders, badBody error
	call.Query, badQuery = queryFields(query)
	call.Headers, badHeaders = fields("headers", headers)
	call.Body, badBody = bodyBytes(body)
	return call, cmp.Or(badQuery, badHeaders, badBody)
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
		items := []jsontext.Value{value}
		if value.Kind() == '[' {
			if err := json.Unmarshal(value, &items); err != nil {
				return fmt.Errorf("%s.%.40s is not a list of values", argument, name)
			}
		}
		for _, item := range items {
			text, ok := scalar(item)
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

func scalar(value jsontext.Value) (text string, ok bool) {
	switch value.Kind() {
	case '"':
		err := json.Unmarshal(value, &text)
		return text, err == nil
	case '0', 't', 'f':
		return string(value), true
	default:
		return "", false
	}
}

// bodyBytes sends a string as its text, and anything else as the JSON that it is.
func bodyBytes(value jsontext.Value) ([]byte, error) {
	if value.Kind() != '"' {
		return value, nil
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return nil, errors.New("body is not valid Unicode text")
	}
	return text, nil
}
