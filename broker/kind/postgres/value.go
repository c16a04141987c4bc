package postgres

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/kind/db"
)

// A form is how the server's text of a value becomes JSON.
type form int

const (
	stringForm form = iota
	boolForm
	// numberForm is a JSON number with the server's digits, or a string for NaN and the infinities.
	numberForm
	// bigintForm is a number if every JSON reader would keep it exact, and otherwise a string.
	bigintForm
	jsonForm
	// byteaForm is a string of \x and hex digits.
	byteaForm
)

// A typeForm is the form of a column.
type typeForm struct {
	element form
	isArray bool
}

var errNotUTF8 = errors.New("the server sent text that is not UTF-8")

// formOf knows the built-in types by their OIDs, which never change. Any other is the server's own text.
func formOf(oid uint32) typeForm {
	switch oid {
	case 16: // boolean
		return typeForm{element: boolForm}
	case 21, 23, 26, 700, 701: // smallint, integer, oid, real, double precision
		return typeForm{element: numberForm}
	case 20: // bigint
		return typeForm{element: bigintForm}
	case 114, 3802: // json, jsonb
		return typeForm{element: jsonForm}
	case 17: // bytea
		return typeForm{element: byteaForm}
	case 1001:
		return typeForm{element: byteaForm, isArray: true}
	case 1000:
		return typeForm{element: boolForm, isArray: true}
	case 1005, 1007, 1028, 1021, 1022:
		return typeForm{element: numberForm, isArray: true}
	case 1016:
		return typeForm{element: bigintForm, isArray: true}
	case 199, 3807:
		return typeForm{element: jsonForm, isArray: true}
	case 1002, 1003, 1009, 1014, 1015, 1231, 2951, // arrays of texts, numeric and uuid
		1115, 1182, 1183, 1185, 1187, 1270, 651, 1040, 1041: // arrays of times and of network addresses
		return typeForm{isArray: true}
	default:
		return typeForm{}
	}
}

// append adds a value to a row. scrub takes the secrets out of binary data, which its hex digits would hide.
func (f typeForm) append(to, text []byte, scrub func([]byte) []byte) ([]byte, error) {
	switch {
	case text == nil:
		return append(to, "null"...), nil
	case !f.isArray:
		return f.element.append(to, text, scrub)
	case bytes.HasPrefix(text, []byte("{")):
		return f.element.appendArray(to, text, scrub)
	default: // It starts with its bounds, which a JSON list would lose.
		return stringForm.append(to, text, scrub)
	}
}

func (f form) append(to, text []byte, scrub func([]byte) []byte) ([]byte, error) {
	switch {
	case f == boolForm:
		return strconv.AppendBool(to, string(text) == "t"), nil
	case f == numberForm && isNumber(text), f == bigintForm && isSafeInteger(text):
		return append(to, text...), nil
	case f == byteaForm:
		digits, isHex := bytes.CutPrefix(text, []byte(`\x`))
		data, err := hex.AppendDecode(nil, digits)
		if !isHex || err != nil {
			return nil, settingsChanged()
		}
		return append(hex.AppendEncode(append(to, `"\\x`...), scrub(data)), '"'), nil
	case f == jsonForm:
		compact, err := jsontext.AppendFormat(to, text, jsontext.AllowDuplicateNames(true),
			jsontext.PreserveRawStrings(true))
		if err == nil {
			return compact, nil
		}
	}
	quoted, err := jsontext.AppendQuote(to, text)
	if err != nil {
		return nil, errNotUTF8
	}
	return quoted, nil
}

func isNumber(text []byte) bool {
	for _, b := range text {
		if (b < '0' || b > '9') && b != '-' && b != '+' && b != '.' && b != 'e' {
			return false
		}
	}
	return len(text) > 0
}

func isSafeInteger(text []byte) bool {
	value, err := strconv.ParseInt(string(text), 10, 64)
	return err == nil && db.IsSafeInteger(value)
}

// appendArray turns the server's text of an array, such as {{1,NULL},{"a b",c}}, into JSON lists.
func (f form) appendArray(to, text []byte, scrub func([]byte) []byte) ([]byte, error) {
	var err error
	for len(text) > 0 && err == nil {
		length := 1
		switch text[0] {
		case '{':
			to = append(to, '[')
		case '}':
			to = append(to, ']')
		case ',':
			to = append(to, ',')
		case '"':
			var element []byte
			element, length = unquoteElement(text)
			to, err = f.append(to, element, scrub)
		default:
			length = bytes.IndexAny(text, ",}")
			if length < 0 {
				return nil, errProtocol
			}
			if string(text[:length]) == "NULL" {
				to = append(to, "null"...)
			} else {
				to, err = f.append(to, text[:length], scrub)
			}
		}
		text = text[length:]
	}
	return to, err
}

// unquoteElement returns the quoted element that text starts with, and how much of text that took.
func unquoteElement(text []byte) (element []byte, length int) {
	for length = 1; length < len(text); length++ {
		if text[length] == '"' {
			return element, length + 1
		}
		if text[length] == '\\' && length+1 < len(text) {
			length++
		}
		element = append(element, text[length])
	}
	return element, length
}
