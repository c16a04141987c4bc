package approval

import (
	"bytes"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// questionFields is a Question that encodes field by field, so that its details keep their labels.
// Questions cross a desk's socket in this form.
type questionFields Question

// MarshalJSONTo writes q as users' programs read it: each detail is a top-level key with the array of its values.
func (q Question) MarshalJSONTo(out *jsontext.Encoder) error {
	encoded, err := json.Marshal(questionFields(q), out.Options())
	if err != nil {
		return err
	}
	fields := jsontext.NewDecoder(bytes.NewBuffer(encoded))
	if err := copyToken(out, fields); err != nil { // This is the opening brace.
		return err
	}
	for fields.PeekKind() != '}' {
		if err := q.writeField(out, fields); err != nil {
			return err
		}
	}
	return copyToken(out, fields)
}

// writeField copies the next field to out. It writes the details' own keys in place of the field that holds them.
func (q Question) writeField(out *jsontext.Encoder, fields *jsontext.Decoder) error {
	token, err := fields.ReadToken()
	if err != nil {
		return err
	}
	key := token.String()
	value, err := fields.ReadValue()
	if err != nil {
		return err
	}
	if key != "details" {
		return writeMember(out, key, value)
	}
	for _, detail := range q.Details {
		if err := writeMember(out, detail.Key, detail.Values); err != nil {
			return err
		}
	}
	return nil
}

func writeMember(out *jsontext.Encoder, key string, value any) error {
	if err := out.WriteToken(jsontext.String(key)); err != nil {
		return err
	}
	return json.MarshalEncode(out, value)
}

func copyToken(out *jsontext.Encoder, in *jsontext.Decoder) error {
	token, err := in.ReadToken()
	if err != nil {
		return err
	}
	return out.WriteToken(token)
}

// writeJSON writes value as one line. It replaces bytes that are not UTF-8, which an agent's text may hold.
func writeJSON(w io.Writer, value any) error {
	return json.MarshalEncode(jsontext.NewEncoder(w, jsontext.AllowInvalidUTF8(true)), value)
}

// readJSON reads one value, without waiting for the end of r.
func readJSON(r io.Reader, value any) error {
	return json.UnmarshalDecode(jsontext.NewDecoder(r), value)
}
