package mysql

import (
	"database/sql/driver"
	"encoding/hex"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/preset"
)

// These bound a DECIMAL.
const (
	maxDigits = 65
	maxScale  = 30
)

// checkParams refuses a number that the server would round without a word.
func checkParams(params []db.Param) *preset.Refusal {
	for i, param := range params {
		if param.Type == db.Number && !numberFits(param.Text) {
			return preset.InvalidRequest.Refuse("parameter %d does not fit a DECIMAL or a DOUBLE; pass it as a string",
				i+1)
		}
	}
	return nil
}

func numberFits(number string) bool {
	if hasExponent(number) {
		_, err := strconv.ParseFloat(number, 64)
		return err == nil
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(number, "-"), ".")
	return len(whole)+len(fraction) <= maxDigits && len(fraction) <= maxScale
}

func hasExponent(number string) bool { return strings.ContainsAny(number, "eE") }

// bind gives a number the type that it would have as a literal. decimals are the indexes of the strings that are such.
func bind(params []db.Param) (values []driver.Value, decimals []int) {
	values = make([]driver.Value, len(params))
	for i, param := range params {
		switch param.Type {
		case db.Null:
		case db.Boolean:
			values[i] = param.Text == "true"
		case db.Number:
			values[i] = bindNumber(param.Text)
			if _, isDecimal := values[i].(string); isDecimal {
				decimals = append(decimals, i)
			}
		case db.String, db.Structure:
			values[i] = param.Text
		}
	}
	return values, decimals
}

func bindNumber(number string) driver.Value {
	if signed, err := strconv.ParseInt(number, 10, 64); err == nil {
		return signed
	}
	if unsigned, err := strconv.ParseUint(number, 10, 64); err == nil {
		return unsigned
	}
	if float, err := strconv.ParseFloat(number, 64); err == nil && hasExponent(number) {
		return float
	}
	return number
}

// A table turns rows into JSON.
type table struct {
	result *db.Result
	// encoders has, for each column, what appends a value that the driver gives as bytes.
	encoders []func(line, value []byte) []byte
	line     []byte
}

func (c *conn) newTable(rows driver.Rows, result *db.Result) (*table, error) {
	t := &table{result: result}
	names := rows.Columns()
	if len(names) == 0 {
		return t, nil
	}
	types, _ := rows.(driver.RowsColumnTypeDatabaseTypeName)
	for i := range names {
		names[i] = strings.ToValidUTF8(names[i], "\uFFFD") // The server cuts a long name between any two bytes.
		typeName := types.ColumnTypeDatabaseTypeName(i)
		t.encoders = append(t.encoders, t.encoderOf(typeName))
		if typeName == "TIMESTAMP" {
			result.Note = "TIMESTAMP values are in " + c.zone()
		}
	}
	return t, result.Columns(names)
}

func (t *table) encoderOf(typeName string) func(line, value []byte) []byte {
	switch typeName {
	case "JSON":
		return t.appendJSON
	case "BIT":
		return appendBits
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "GEOMETRY", "VECTOR":
		return t.appendHex
	default:
		return t.appendText
	}
}

func (t *table) add(row []driver.Value) error {
	line := t.line[:0]
	line = append(line, '[')
	for i, value := range row {
		if i > 0 {
			line = append(line, ',')
		}
		switch value := value.(type) {
		case int64:
			line = db.AppendInteger(line, value)
		case float32:
			line = appendFloat(line, float64(value), 32)
		case float64:
			line = appendFloat(line, value, 64)
		case []byte:
			if len(line)+len(value) > t.result.Room()+rowMargin {
				return t.result.Overflow()
			}
			line = t.encoders[i](line, value)
		default:
			line = append(line, "null"...)
		}
	}
	line = append(line, ']')
	t.line = line
	return t.result.Row(line)
}

func appendFloat(line []byte, value float64, bits int) []byte {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return strconv.AppendQuote(line, strconv.FormatFloat(value, 'g', -1, bits))
	}
	return jsontext.AppendFloat(line, value, bits)
}

func appendBits(line, bits []byte) []byte { return appendBig(line, new(big.Int).SetBytes(bits)) }

func appendBig(line []byte, value *big.Int) []byte {
	if value.IsInt64() {
		return db.AppendInteger(line, value.Int64())
	}
	return strconv.AppendQuote(line, value.String())
}

func (t *table) appendJSON(line, text []byte) []byte {
	compact, err := jsontext.AppendFormat(line, text, jsontext.PreserveRawStrings(true))
	if err != nil {
		return t.appendText(line, text)
	}
	return compact
}

func (t *table) appendHex(line, value []byte) []byte {
	line = append(line, `"0x`...)
	line = hex.AppendEncode(line, t.result.Scrub(value))
	return append(line, '"')
}

func (t *table) appendText(line, text []byte) []byte {
	if !utf8.Valid(text) {
		return t.appendHex(line, text)
	}
	line, _ = jsontext.AppendQuote(line, text) // It fails only for what is not UTF-8.
	return line
}
