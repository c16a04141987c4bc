package tools

import (
	"bytes"
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/rawjson"
)

const methodCall = "tools/call"

// An envelope is what can be read of a message that may be malformed or cut short.
type envelope struct {
	method, tool string
	hasParams    bool
	// The tool's arguments are message[start:end]. Both are zero if there are none.
	start, end int
}

// readEnvelope reads as far as message is well formed.
func readEnvelope(message []byte) envelope {
	var e envelope
	// The decoder reads a bytes.Buffer in place, where it would copy from any other reader.
	in := jsontext.NewDecoder(bytes.NewBuffer(message),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	// The transport or the SDK answers a malformed message, so the error is not needed here.
	_ = walkObject(in, func(name string) error { return e.readMember(in, name) })
	return e
}

// readMember consumes the value of one member of the message.
func (e *envelope) readMember(in *jsontext.Decoder, name string) error {
	if name == "params" && in.PeekKind() == '{' {
		*e = envelope{method: e.method, hasParams: true} // Of repeated members, the last one counts.
		return walkObject(in, func(name string) error { return e.readParameter(in, name) })
	}
	value, err := in.ReadValue()
	if name == "method" {
		e.method = shortText(value)
	}
	return err
}

// readParameter consumes the value of one member of the message's parameters.
func (e *envelope) readParameter(in *jsontext.Decoder, name string) error {
	value, err := in.ReadValue()
	if err != nil {
		return err
	}
	switch name {
	case "name":
		e.tool = shortText(value)
	case "arguments":
		e.end = int(in.InputOffset())
		e.start = e.end - len(value)
	}
	return nil
}

// walkObject calls read with each member's name. read must consume the member's value.
func walkObject(in *jsontext.Decoder, read func(name string) error) error {
	if open, err := in.ReadToken(); err != nil || open.Kind() != '{' {
		return errors.New("not an object")
	}
	for {
		name, err := in.ReadToken()
		if err != nil || name.Kind() == '}' {
			return err
		}
		if err := read(name.String()); err != nil {
			return err
		}
	}
}

// shortText returns a scalar that is short enough to be a name, or else nothing.
func shortText(value jsontext.Value) string {
	const longest = 1 << 10
	if len(value) > longest {
		return ""
	}
	text, _ := rawjson.Scalar(value)
	return text
}

// mayBeCall reports whether the message that e was read from must be logged as a call. cut says that the message
// was not read to its end.
func (e *envelope) mayBeCall(message []byte, cut bool) bool {
	if e.method != "" {
		return e.method == methodCall
	}
	// The method can come after the parameters, in the part that was not read.
	if cut && e.hasParams {
		return true
	}
	// What is left is a batch, or broken JSON.
	return bytes.Contains(message, []byte(methodCall)) || bytes.Contains(message, []byte(`tools\/call`))
}
