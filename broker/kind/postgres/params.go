package postgres

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/warden/warden/broker/kind/db"
	"github.com/warden/warden/broker/rawjson"
)

// arrayTypes has a row for each of the given types that is an array, or a domain over one.
const arrayTypes = `SELECT oid FROM pg_catalog.pg_type
WHERE oid OPERATOR(pg_catalog.=) ANY ($1) AND typcategory OPERATOR(pg_catalog.=) 'A'`

// encodeParams returns each parameter as text, which the server reads as the type that it infers.
func (c *conn) encodeParams(sql string, statement db.Statement) ([][]byte, error) {
	var arrays map[int]uint32
	if slices.ContainsFunc(statement.Params, isList) {
		var err error
		if arrays, err = c.arrayParams(sql, statement); err != nil {
			return nil, err
		}
	}
	encoded := make([][]byte, len(statement.Params))
	for i, param := range statement.Params {
		oid, isArray := arrays[i]
		switch {
		case param.Type == db.Null:
		case isArray && isList(param):
			encoded[i] = []byte(arrayLiteral(jsontext.Value(param.Text), formOf(oid).element == jsonForm))
		default:
			encoded[i] = append([]byte{}, param.Text...)
		}
	}
	return encoded, nil
}

func isList(param db.Param) bool {
	return param.Type == db.Structure && strings.HasPrefix(param.Text, "[")
}

// arrayParams asks the server which parameters are arrays, since a list may as well be meant as JSON. It returns their
// types by their places.
func (c *conn) arrayParams(sql string, statement db.Statement) (map[int]uint32, error) {
	// The server runs a type's own code as it parses a literal, so even this needs the guard and the transaction.
	if !statement.MayUsePrivilege {
		if err := c.refuseIfPrivileged(); err != nil {
			return nil, err
		}
	}
	c.queue("BEGIN READ ONLY")
	c.out.SendParse(&pgproto3.Parse{Query: sql})
	c.out.SendDescribe(&pgproto3.Describe{ObjectType: 'S'})
	described, refused := c.exchange(&collector{})
	if c.isSpent {
		return nil, refused
	}
	var oids []string
	for _, oid := range described.parameterTypes {
		oids = append(oids, strconv.FormatUint(uint64(oid), 10))
	}
	c.queue("ROLLBACK")
	rows, err := c.query(arrayTypes, []byte("{"+strings.Join(oids, ",")+"}"))
	if err != nil {
		return nil, err
	}
	arrays := map[int]uint32{}
	for i, oid := range oids {
		if slices.ContainsFunc(rows, func(row textRow) bool { return row.text(0) == oid }) {
			arrays[i] = described.parameterTypes[i]
		}
	}
	return arrays, refused
}

// arrayLiteral writes a JSON list as the server writes an array. ofJSON is set if each element is itself JSON.
func arrayLiteral(list jsontext.Value, ofJSON bool) string {
	var elements []string
	for _, item := range rawjson.Items(list) {
		text, isScalar := rawjson.Scalar(item)
		switch {
		case item.Kind() == 'n':
			elements = append(elements, "NULL")
		case item.Kind() == '[' && !ofJSON:
			elements = append(elements, arrayLiteral(item, false))
		case isScalar && !ofJSON:
			elements = append(elements, quote(text, '"'))
		default:
			elements = append(elements, quote(string(item), '"'))
		}
	}
	return "{" + strings.Join(elements, ",") + "}"
}

// quote puts text between marks, with a backslash before each mark or backslash in it.
func quote(text string, mark rune) string {
	text = strings.ReplaceAll(text, `\`, `\\`)
	return string(mark) + strings.ReplaceAll(text, string(mark), `\`+string(mark)) + string(mark)
}
