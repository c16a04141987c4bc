package redis

import (
	"encoding/hex"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/kind/db"
)

const maxDepth = 32

// copyReply writes a list to result as a table, and any other reply as one JSON value. It reads no more than fits.
func (r *reader) copyReply(columns []string, result *db.Result) error {
	h, err := r.reply()
	if err != nil {
		return err
	}
	if h.sort != typeList {
		value, err := r.appendValue(nil, h, result, 0)
		if err != nil {
			return err
		}
		return result.Row(value)
	}
	width := int64(len(columns))
	if h.number%width != 0 {
		return errProtocol
	}
	if err := result.Columns(columns); err != nil {
		return err
	}
	var row []byte
	for range h.number / width {
		if row, err = r.appendItems(row[:0], width, result, 0); err != nil {
			return err
		}
		if err := result.Row(row); err != nil {
			return err
		}
	}
	return nil
}

// appendValue appends the JSON of the value that h begins.
func (r *reader) appendValue(row []byte, h header, result *db.Result, depth int) ([]byte, error) {
	switch h.sort {
	case typeNil:
		return append(row, "null"...), nil
	case typeInteger:
		return db.AppendInteger(row, h.number), nil
	case typeStatus:
		return appendString(row, h.text, result), nil
	case typeError:
		row = append(row, `{"error":`...)
		return append(appendString(row, h.text, result), '}'), nil
	case typeList:
		return r.appendItems(row, h.number, result, depth+1)
	}
	if h.number > int64(result.Room()-len(row)) {
		return nil, result.Overflow()
	}
	text, err := r.body(h)
	if err != nil {
		return nil, err
	}
	return appendString(row, text, result), nil
}

// appendItems appends the next count values as a JSON array.
func (r *reader) appendItems(row []byte, count int64, result *db.Result, depth int) ([]byte, error) {
	if depth > maxDepth {
		return nil, errProtocol
	}
	row = append(row, '[')
	for i := range count {
		if len(row) > result.Room() {
			return nil, result.Overflow()
		}
		if i > 0 {
			row = append(row, ',')
		}
		h, err := r.header()
		if err != nil {
			return nil, err
		}
		if row, err = r.appendValue(row, h, result, depth); err != nil {
			return nil, err
		}
	}
	return append(row, ']'), nil
}

// appendString appends text as a JSON string, and any other bytes as an object that holds their hex.
func appendString(row, value []byte, result *db.Result) []byte {
	if utf8.Valid(value) {
		row, _ = jsontext.AppendQuote(row, value) // It fails only on invalid UTF-8.
		return row
	}
	row = append(row, `{"hex":"`...)
	row = hex.AppendEncode(row, result.Scrub(value))
	return append(row, `"}`...)
}
