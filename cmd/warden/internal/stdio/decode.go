package stdio

import (
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/warden/warden/broker/rawjson"
	"github.com/warden/warden/cmd/warden/internal/tools"
)

// lenient leaves these faults to the tool, which can name the argument that has them.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// decode returns the message in data, or a fault and the id to send it under.
// A fault never quotes the line.
func decode(data []byte, tooLong bool) (jsonrpc.Message, jsontext.Value, *jsonrpc.Error) {
	fault := func(text string) (jsonrpc.Message, jsontext.Value, *jsonrpc.Error) {
		return nil, findID(data), &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: text}
	}
	if tooLong {
		return fault("warden: too_large: the line is past 64 MiB, and a body's limit is 10 MiB")
	}
	fits := len(data) <= tools.MaxEnvelope
	if fits {
		if request := plainRequest(data); request != nil {
			return request, nil, nil
		}
	}
	switch {
	case !jsontext.Value(data).IsValid(lenient...):
		return nil, nil, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the line is not one JSON value, or is nested too deeply"}
	case data[0] == '[':
		return fault("batches are not supported; send one request a line")
	case !fits:
		return fault(tools.EnvelopeTooLarge)
	}
	message, err := jsonrpc.DecodeMessage(data)
	if response, ok := message.(*jsonrpc.Response); err != nil || !ok || response.Result == nil && response.Error == nil {
		return fault("the line is not a JSON-RPC 2.0 message whose id is a string or a whole number below 2^53")
	}
	return message, nil, nil
}

// plainRequest returns the request in data, if that is what it is. The SDK's
// decoder takes 64 KiB for each, and answers a large or broken number under another id.
func plainRequest(data []byte) *jsonrpc.Request {
	var wire struct {
		Version string         `json:"jsonrpc"`
		ID      any            `json:"id"`
		Method  string         `json:"method"`
		Params  jsontext.Value `json:"params"`
	}
	if json.Unmarshal(data, &wire, lenient...) != nil || wire.Version != "2.0" || wire.Method == "" {
		return nil
	}
	id, err := jsonrpc.MakeID(wire.ID)
	if number, ok := wire.ID.(float64); err != nil || ok && (number != math.Trunc(number) || math.Abs(number) >= 1<<53) {
		return nil
	}
	return &jsonrpc.Request{ID: id, Method: wire.Method, Params: []byte(wire.Params)}
}

// findID reads as much of an object as it takes to find its id.
func findID(data []byte) jsontext.Value {
	for name, value := range rawjson.Members(data) {
		if name == "id" && (value.Kind() == '"' || value.Kind() == '0') {
			return value
		}
	}
	return nil
}
