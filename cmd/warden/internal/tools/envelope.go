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

func readEnvelope(message []byte) envelope {
	var e envelope
	in := jsontext.NewDecoder(bytes.NewBuffer(message),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	readParameter := func(name string) error {
		value, err := in.ReadValue()
		switch {
		case err != nil:
		case name == "name":
			e.tool = shortText(value)
		case name == "arguments":
			e.end = int(in.InputOffset())
			e.start = e.end - len(value)
		}
		return err
	}
	// The transport or the SDK answers a malformed message, so the error is not needed here.
	_ = walkObject(in, func(name string) error {
		if name == "params" && in.PeekKind() == '{' {
			e = envelope{method: e.method, hasParams: true} // Of repeated members, the last one counts.
			return walkObject(in, readParameter)
		}
		value, err := in.ReadValue()
		if name == "method" {
			e.method = shortText(value)
		}
		return err
	})
	return e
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

// mentionsCall is for a message whose method cannot be read, such as a batch or a line of broken JSON.
func mentionsCall(message []byte) bool {
	return bytes.Contains(message, []byte(methodCall)) || bytes.Contains(message, []byte(`tools\/call`))
}
