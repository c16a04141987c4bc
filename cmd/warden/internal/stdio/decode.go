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

// A fault is the answer to a line that the SDK does not get. It never quotes the line. The SDK cannot encode it, since
// it leaves out the null id that JSON-RPC requires when a request's id is unknown.
type fault struct {
	Version string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Error   jsonrpc.Error  `json:"error"`
}

func newFault(id jsontext.Value, code int64, text string) *fault {
	return &fault{Version: "2.0", ID: id, Error: jsonrpc.Error{Code: code, Message: text}}
}

// invalid returns the fault for a line that is no request, under the line's id if it has one.
func invalid(data []byte, text string) *fault {
	return newFault(findID(data), jsonrpc.CodeInvalidRequest, text)
}

// decode returns the message in data, or else a fault. tooLong says that data is only the start of its line.
func decode(data []byte, tooLong bool) (jsonrpc.Message, *fault) {
	if tooLong {
		return nil, invalid(data, "warden: too_large: the line is past 64 MiB, and a body's limit is 10 MiB")
	}
	fits := len(data) <= tools.MaxEnvelope
	if fits {
		if request := decodeRequest(data); request != nil {
			return request, nil
		}
	}
	switch {
	case !jsontext.Value(data).IsValid(lenient...):
		return nil, newFault(nil, jsonrpc.CodeParseError, "the line is not one JSON value, or is nested too deeply")
	case data[0] == '[':
		return nil, invalid(data, "batches are not supported; send one request a line")
	case !fits:
		return nil, invalid(data, tools.EnvelopeTooLarge)
	}
	if response := decodeResponse(data); response != nil {
		return response, nil
	}
	return nil, invalid(data,
		"the line is not a JSON-RPC 2.0 message whose id is a string or a whole number below 2^53")
}

// decodeRequest returns the request in data, or nil. The SDK's decoder would round a large or fractional id, and so
// answer under another. It also takes 64 KiB for each message.
func decodeRequest(data []byte) *jsonrpc.Request {
	var wire struct {
		Version string         `json:"jsonrpc"`
		ID      any            `json:"id"`
		Method  string         `json:"method"`
		Params  jsontext.Value `json:"params"`
	}
	if err := json.Unmarshal(data, &wire, lenient...); err != nil {
		return nil
	}
	if wire.Version != "2.0" || wire.Method == "" {
		return nil
	}
	if number, isNumber := wire.ID.(float64); isNumber && !isExactInteger(number) {
		return nil
	}
	id, err := jsonrpc.MakeID(wire.ID)
	if err != nil {
		return nil
	}
	return &jsonrpc.Request{ID: id, Method: wire.Method, Params: []byte(wire.Params)}
}

// isExactInteger reports whether number is whole, and small enough that decoding cannot have rounded it.
func isExactInteger(number float64) bool {
	return number == math.Trunc(number) && math.Abs(number) < 1<<53
}

// decodeResponse returns the response in data, or nil.
func decodeResponse(data []byte) *jsonrpc.Response {
	message, err := jsonrpc.DecodeMessage(data)
	if err != nil {
		return nil
	}
	response, isResponse := message.(*jsonrpc.Response)
	if !isResponse || response.Result == nil && response.Error == nil {
		return nil
	}
	return response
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
