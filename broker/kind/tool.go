package kind

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/warden/warden/broker/rawjson"
	"github.com/warden/warden/preset"
)

// Tool is one MCP tool of a kind. The broker adds the arguments that all such tools share: preset, env, fields,
// result and offset.
type Tool struct {
	Name, Description string
	Arguments         []Argument
	// ReadOnly tells clients that no call of the tool changes anything.
	ReadOnly bool
	// Parse reads a call's arguments. With a refusal it returns as much of the request as it could read, for the log.
	Parse func(Arguments) (Request, *preset.Refusal)
}

// Argument is one property of a tool's schema. It must have one type, and no alternatives: otherwise some clients drop
// every tool.
type Argument struct {
	Name     string
	Required bool
	Schema   *jsonschema.Schema
}

// NewArgument returns an optional argument of a JSON type. An array is one of strings.
func NewArgument(name, jsonType, description string) Argument {
	schema := &jsonschema.Schema{Type: jsonType, Description: description}
	if jsonType == "array" {
		schema.Items = &jsonschema.Schema{Type: "string"}
	}
	return Argument{Name: name, Schema: schema}
}

// Require returns the argument as one that a call must have.
func (a Argument) Require() Argument {
	a.Required = true
	return a
}

// Arguments are those of one call, by name. Values stay raw, so a big integer keeps every digit. None is null.
type Arguments map[string]jsontext.Value

// ReadArguments takes a call's arguments apart. It refuses one that is unknown or repeated, since passing it over
// would change the call. With a refusal it returns those that came before.
func ReadArguments(object jsontext.Value, known []Argument) (Arguments, *preset.Refusal) {
	arguments := Arguments{}
	seen := make([]bool, len(known))
	refusal := EachMember("the arguments", object, func(name string, value jsontext.Value) *preset.Refusal {
		i := slices.IndexFunc(known, func(a Argument) bool { return a.Name == name })
		if i < 0 {
			return preset.InvalidRequest.Refuse("there is no argument %.40q; there are %s",
				preset.Loggable(name), preset.Loggable(namesOf(known)))
		}
		if seen[i] {
			return preset.InvalidRequest.Refuse("%s is given twice", preset.Loggable(name))
		}
		seen[i] = true
		if value.Kind() != 'n' {
			arguments[name] = value
		}
		return nil
	})
	return arguments, refusal
}

func namesOf(arguments []Argument) string {
	var names []string
	for _, argument := range arguments {
		names = append(names, argument.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// Decode fills into from the argument called name, if the call has it.
func (a Arguments) Decode(name string, into any) *preset.Refusal {
	value, ok := a[name]
	if ok && json.Unmarshal(value, into) != nil && json.Unmarshal(Unwrap(value), into) != nil {
		return preset.InvalidRequest.Refuse("%s has the wrong type; see the tool's schema", preset.Loggable(name))
	}
	return nil
}

// Fields returns the argument that names the fields of a JSON reply to keep.
func (a Arguments) Fields() ([]string, *preset.Refusal) {
	value := Unwrap(a["fields"])
	if len(value) == 0 {
		return nil, nil
	}
	if len(value) > 8<<10 {
		return nil, preset.InvalidRequest.Refuse("fields is past the limit of 8 KiB")
	}
	var names []string
	for _, item := range rawjson.Items(value) {
		text, ok := rawjson.Scalar(item)
		if !ok {
			return nil, preset.InvalidRequest.Refuse(`fields must be a list of names, such as ["id", "owner.login"]`)
		}
		names = append(names, preset.SplitList(text)...)
	}
	return names, nil
}

// Unwrap undoes some clients' habit of sending an object or an array as a JSON string.
func Unwrap(value jsontext.Value) jsontext.Value {
	if value.Kind() != '"' {
		return value
	}
	inner, err := jsontext.AppendUnquote(nil, value)
	inner = bytes.TrimSpace(inner)
	if err == nil && (len(inner) == 0 || jsontext.Value(inner).IsValid(jsontext.AllowDuplicateNames(true))) {
		return inner
	}
	return value
}

// EachMember visits an object's members in order, repeated names included. Nothing, or null, has none. what names the
// object in a refusal.
func EachMember(
	what string, object jsontext.Value, visit func(name string, value jsontext.Value) *preset.Refusal,
) *preset.Refusal {
	object = Unwrap(object)
	if len(object) == 0 || object.Kind() == 'n' {
		return nil
	}
	if object.Kind() != '{' {
		return preset.InvalidRequest.Refuse("%s must be an object", preset.Loggable(what))
	}
	for name, value := range rawjson.Members(object) {
		if refusal := visit(name, value); refusal != nil {
			return refusal
		}
	}
	return nil
}
