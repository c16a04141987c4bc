package tools

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/preset"
)

// unwrapped undoes a client's habit of sending an object or array as a JSON string.
func unwrapped(value jsontext.Value) jsontext.Value {
	if value.Kind() != '"' {
		return value
	}
	inner, err := jsontext.AppendUnquote(nil, value)
	if inner = bytes.TrimSpace(inner); err == nil && (len(inner) == 0 || jsontext.Value(inner).IsValid(jsontext.AllowDuplicateNames(true))) {
		return inner
	}
	return value
}

// eachMember visits an object's members in order, repeated names included. Nothing, or null, has none.
func eachMember(what string, object jsontext.Value, visit func(name string, value jsontext.Value) error) error {
	if object = unwrapped(object); len(object) == 0 || object.Kind() == 'n' {
		return nil
	}
	if object.Kind() != '{' {
		return fmt.Errorf("%s must be an object", what)
	}
	for name, value := range preset.Members(object) {
		if err := visit(name, value); err != nil {
			return err
		}
	}
	return nil
}

// readArguments fills each target from the argument of its name. An unknown or
// repeated argument is an error, since passing it over would change the call.
func readArguments(arguments jsontext.Value, targets map[string]any) error {
	var seen []string
	return eachMember("the arguments", arguments, func(name string, value jsontext.Value) error {
		target, known := targets[name]
		if !known {
			return fmt.Errorf("there is no argument %.40q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(targets)), ", "))
		}
		if slices.Contains(seen, name) {
			return fmt.Errorf("%s is given twice", name)
		}
		if seen = append(seen, name); value.Kind() == 'n' {
			return nil
		}
		if raw, ok := target.(*jsontext.Value); ok {
			*raw = value
			return nil
		}
		if json.Unmarshal(value, target) != nil && json.Unmarshal(unwrapped(value), target) != nil {
			return fmt.Errorf("%s has the wrong type; see the tool's schema", name)
		}
		return nil
	})
}
