package httpapi

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/rawjson"
	"github.com/warden/warden/preset"
)

// ToolName is the kind's one tool. The log gives a request through the proxy this name too.
const ToolName = "proxy_http"

var proxyHTTP = kind.Tool{
	Name: ToolName,
	Description: "Call an API through a preset. Warden adds the credential, which you never see or need. " +
		"On approval_pending, ask the user to approve, then repeat the same call.",
	Arguments: []kind.Argument{
		kind.NewArgument("path", "string", "After base_url, e.g. /user/repos").Require(),
		kind.NewArgument("method", "string", "Default GET"),
		kind.NewArgument("query", "object", "Name to value; an array repeats the name"),
		kind.NewArgument("headers", "object", "Accept, Content-Type and the like"),
		kind.NewArgument("body", "string", "JSON or text. With a form or multipart Content-Type, "+
			"a JSON object of fields; a file is {filename, text or base64}"),
		kind.NewArgument("body_base64", "string", "A binary body"),
	},
	Parse: parseArguments,
}

// maxEncodedFields leaves room for the largest query and headers with every character escaped.
const maxEncodedFields = 512 << 10

func parseArguments(arguments kind.Arguments) (kind.Request, *preset.Refusal) {
	r := &Request{}
	var encodedBody string
	refusal := cmp.Or(
		arguments.Decode("method", &r.Method),
		arguments.Decode("path", &r.Path),
		arguments.Decode("body_base64", &encodedBody),
	)
	if refusal != nil {
		return r, refusal
	}
	// A list takes many times its size once decoded, so what is far past the limits is refused before that.
	if len(arguments["query"])+len(arguments["headers"]) > maxEncodedFields {
		return r, preset.TooLarge.Refuse("the query's limit is 64 KiB, and the headers' is 16 KiB")
	}
	if r.Query, refusal = queryArgument(arguments["query"]); refusal != nil {
		return r, refusal
	}
	if r.Headers, refusal = fieldsArgument("headers", arguments["headers"]); refusal != nil {
		return r, refusal
	}
	if r.Body, refusal = bodyArgument(arguments["body"], encodedBody); refusal != nil {
		return r, refusal
	}
	r.fields, refusal = arguments.Fields()
	return r, refusal
}

// queryArgument takes an object, or a query string.
func queryArgument(value jsontext.Value) ([]Field, *preset.Refusal) {
	value = kind.Unwrap(value)
	if value.Kind() != '"' {
		return fieldsArgument("query", value)
	}
	var text string
	if json.Unmarshal(value, &text) == nil && strings.Contains(text, "=") && !strings.HasPrefix(text, "{") {
		if parsed, err := ParseFields(strings.TrimPrefix(text, "?")); err == nil {
			return parsed, nil
		}
	}
	return nil, preset.InvalidRequest.Refuse("query must be an object")
}

// fieldsArgument flattens an object of scalars and arrays of scalars, in order. A null is left out.
func fieldsArgument(argument string, object jsontext.Value) ([]Field, *preset.Refusal) {
	var all []Field
	refusal := kind.EachMember(argument, object, func(name string, value jsontext.Value) *preset.Refusal {
		for _, item := range rawjson.Items(value) {
			if text, ok := rawjson.Scalar(item); ok {
				all = append(all, Field{Name: name, Value: text})
			} else if item.Kind() != 'n' {
				return preset.InvalidRequest.Refuse(
					"%s.%.40s must be a string, number, boolean or a list of those; write a nested name as a[b]",
					preset.Loggable(argument), preset.Loggable(name))
			}
		}
		return nil
	})
	return all, refusal
}

// bodyArgument sends a string as its text, and anything else as the JSON that it is.
func bodyArgument(value jsontext.Value, encoded string) ([]byte, *preset.Refusal) {
	if encoded != "" {
		data, err := DecodeBase64(encoded)
		hasBodyToo := len(value) > len(`""`)
		if err != nil || hasBodyToo {
			return nil, preset.InvalidRequest.Refuse("body_base64 must be base64, and takes the place of body")
		}
		return data, nil
	}
	if value.Kind() != '"' {
		return value, nil
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return nil, preset.InvalidRequest.Refuse("body is not valid Unicode text")
	}
	return text, nil
}

// toolArguments is a call of proxy_http as an agent writes it.
type toolArguments struct {
	Preset  string         `json:"preset"`
	Env     string         `json:"env,omitempty"`
	Method  string         `json:"method,omitempty"`
	Path    string         `json:"path"`
	Query   string         `json:"query,omitempty"`
	Headers jsontext.Value `json:"headers,omitempty"`
	Body    []byte         `json:"body_base64,omitempty"`
	Fields  []string       `json:"fields,omitempty"`
}

// Arguments returns the arguments of proxy_http that make r through a preset. It fails on text that is not UTF-8.
func (r *Request) Arguments(presetName, env string, fields []string) (jsontext.Value, error) {
	// The object is written by hand, since a header that is given twice must stay so, to be refused.
	headers := []byte("{")
	for i, header := range r.Headers {
		member, err := json.Marshal(map[string]string{header.Name: header.Value})
		if err != nil {
			return nil, err
		}
		if i > 0 {
			headers = append(headers, ',')
		}
		headers = append(headers, member[1:len(member)-1]...)
	}
	headers = append(headers, '}')
	return json.Marshal(toolArguments{
		Preset: presetName, Env: env, Method: r.Method, Path: r.Path, Query: EncodeFields(r.Query),
		Headers: headers, Body: r.Body, Fields: fields,
	}, jsontext.AllowDuplicateNames(true))
}
