package stdio

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/warden/warden/preset"
)

// lenient leaves these faults to the tool, which can name the argument that has them.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// decode returns the message in data, or a fault and the id to send it under.
// A fault never quotes the line.
func decode(data []byte, tooLong bool) (jsonrpc.Message, jsontext.Value, *jsonrpc.Error) {
	fault := func(text string) (jsonrpc.Message, jsontext.Value, *jsonrpc.Error) {
		return nil, findID(data), &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: text}
	}
	switch {
	case tooLong:
		return fault("warden: too_large: the line is past 64 MiB, and a body's limit is 10 MiB")
	case !jsontext.Value(data).IsValid(lenient...):
		return nil, nil, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the line is not one JSON value, or is nested too deeply"}
	case data[0] == '[':
		return fault("batches are not supported; send one request a line")
	}
	message, err := jsonrpc.DecodeMessage(data)
	if response, ok := message.(*jsonrpc.Response); err != nil || ok && response.Result == nil && response.Error == nil {
		return fault("the line is not a JSON-RPC 2.0 message, or is nested more than 1,000 deep")
	}
	// The SDK takes a number through a float, and would answer under another id.
	if request, ok := message.(*jsonrpc.Request); ok {
		if id, ok := request.ID.Raw().(int64); ok && (id >= 1<<53 || id <= -1<<53) {
			return fault("an id must be a string, or a whole number below 2^53")
		}
	}
	return message, nil, nil
}

// findID reads as much of an object as it takes to find its id.
func findID(data []byte) jsontext.Value {
	for name, value := range preset.Members(data) {
		if name == "id" && (value.Kind() == '"' || value.Kind() == '0') {
			return value
		}
	}
	return nil
}
