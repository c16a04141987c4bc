package db

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// nullableMark ends the type of a parameter that may be null.
const nullableMark = "?"

// paramTypes turn a value into one of a named query's types. Each takes a string too, since some clients send nothing
// else. All of them take "1".
var paramTypes = map[string]func(Param) (typed Param, fits bool){
	"int": func(p Param) (Param, bool) {
		number, err := strconv.ParseInt(p.Text, 10, 64)
		return Param{Type: Number, Text: strconv.FormatInt(number, 10)}, err == nil
	},
	"number": func(p Param) (Param, bool) {
		value := jsontext.Value(strings.TrimSpace(p.Text))
		return Param{Type: Number, Text: string(value)}, value.Kind() == '0' && value.IsValid()
	},
	"bool": func(p Param) (Param, bool) {
		isTrue, err := strconv.ParseBool(p.Text)
		return Param{Type: Boolean, Text: strconv.FormatBool(isTrue)}, err == nil
	},
	"text": func(p Param) (Param, bool) { return Param{Type: String, Text: p.Text}, p.Type != Structure },
	"json": func(p Param) (Param, bool) {
		return Param{Type: String, Text: p.Text}, jsontext.Value(p.Text).IsValid()
	},
}

// typeSynonyms are other names that people type.
var typeSynonyms = map[string]string{
	"integer": "int", "bigint": "int", "float": "number", "numeric": "number", "decimal": "number",
	"boolean": "bool", "string": "text", "jsonb": "json",
}

// AddQuery appends query to file, which is that of p. A fault in the query is a *tomlfile.KeyError.
func AddQuery(p *kind.Preset, file *tomlfile.File, query Query) error {
	rules, isDatabase := p.Rules.(*Rules)
	if !isDatabase {
		return fmt.Errorf("preset %s is of type %s, which has no queries", p.Name, p.Type)
	}
	if _, refusal := rules.findQuery(query.Name); refusal == nil {
		return fmt.Errorf("preset %s has a query %s already; change it with `warden preset edit %[1]s`",
			p.Name, query.Name)
	}
	if key, err := query.clean(rules.engine); err != nil {
		return preset.AtKey(key, err)
	}
	allowsWrites := rules.AllowWrite
	for env := range p.Overrides {
		rules, _ = p.In(env).Rules.(*Rules)
		allowsWrites = allowsWrites || rules.AllowWrite
	}
	if !query.ReadOnly && !allowsWrites {
		return fmt.Errorf("preset %s allows only reads; add --readonly, "+
			"or set allow_write with `warden preset edit %[1]s`", p.Name)
	}
	return file.Append(QueryTable, query)
}

func (p *Rules) loadQueries() error {
	seen := map[string]bool{}
	for i := range p.Queries {
		query := &p.Queries[i]
		key, err := query.clean(p.engine)
		if err == nil && seen[query.Name] {
			key = "name"
			err = errors.New("another query has this name")
		}
		if err != nil {
			return &tomlfile.KeyError{Key: QueryTable + "." + key, Index: i, Err: err}
		}
		seen[query.Name] = true
	}
	return nil
}

// clean checks q, and gives it its normal form. With an error it returns the key at fault.
func (q *Query) clean(engine *Engine) (key string, err error) {
	q.Name = strings.TrimSpace(q.Name)
	if err := preset.CheckName(q.Name); err != nil {
		return "name", err
	}
	if q.Approval != "" {
		if q.Approval, err = preset.ParseApproval(string(q.Approval)); err != nil {
			return "approval", err
		}
	}
	if q.MaxAffected < 0 || q.MaxAffected > math.MaxInt32 || q.MaxAffected > 0 && q.ReadOnly {
		return "max_affected", errors.New("must be a count of rows, and is only for a write")
	}
	if q.MaxAffected > 0 && engine.IsKeyValue {
		return "max_affected", errors.New("would not hold, since the server cannot roll a write back")
	}
	q.Template = strings.TrimSpace(strings.ReplaceAll(q.Template, "\r\n", "\n"))
	if q.Template == "" || len(q.Template) > maxStatementBytes || strings.Contains(q.Template, "\x00") {
		return "template", errors.New("must be a statement of at most 128 KiB")
	}
	sample := Statement{Text: q.Template, Write: !q.ReadOnly, MaxAffected: defaultMaxAffected, MayUsePrivilege: true}
	for i, written := range q.ParamTypes {
		if q.ParamTypes[i], err = cleanParamType(written); err != nil {
			return "param_types", err
		}
		param, _ := typed(q.ParamTypes[i], Param{Type: String, Text: "1"})
		sample.Params = append(sample.Params, param)
	}
	if _, refusal := engine.Check(sample); refusal != nil {
		sample.Write = true
		if _, asWrite := engine.Check(sample); asWrite == nil {
			return "readonly", errors.New("the statement is not a read")
		}
		return "template", errors.New(refusal.Reason)
	}
	return "param_types", q.checkParamCount(engine)
}

// checkParamCount finds a query that no call could run.
func (q *Query) checkParamCount(engine *Engine) error {
	if engine.CountParams == nil {
		return nil
	}
	if count, isSure := engine.CountParams(q.Template); isSure && count != len(q.ParamTypes) {
		return fmt.Errorf("must have one type for each parameter, such as int or text; the template takes %d, not %d",
			count, len(q.ParamTypes))
	}
	return nil
}

func cleanParamType(written string) (string, error) {
	name, isNullable := strings.CutSuffix(strings.ToLower(strings.TrimSpace(written)), nullableMark)
	if usual, isSynonym := typeSynonyms[name]; isSynonym {
		name = usual
	}
	if paramTypes[name] == nil {
		return "", fmt.Errorf("%q is not a type; use int, number, bool, text or json, with ? after it to allow null",
			written)
	}
	if isNullable {
		return name + nullableMark, nil
	}
	return name, nil
}

func typed(paramType string, given Param) (_ Param, fits bool) {
	name, isNullable := strings.CutSuffix(paramType, nullableMark)
	if given.Type == Null {
		return given, isNullable
	}
	return paramTypes[name](given)
}

func (p *Rules) findQuery(name string) (*Query, *preset.Refusal) {
	if i := slices.IndexFunc(p.Queries, func(q Query) bool { return q.Name == name }); i >= 0 {
		return &p.Queries[i], nil
	}
	return nil, StatementNotAllowed.Refuse("preset %s has no query of this name; it has %s",
		preset.Loggable(p.name), p.queryNames())
}

func (p *Rules) queryNames() string {
	if len(p.Queries) == 0 {
		return "none"
	}
	var names []string
	for _, query := range p.Queries {
		names = append(names, query.Name)
	}
	return preset.Brief(names)
}

// bind returns the agent's values in the query's types.
func (q *Query) bind(given []Param) ([]Param, *preset.Refusal) {
	if len(given) != len(q.ParamTypes) {
		return nil, preset.InvalidRequest.Refuse("query %s takes the params [%s], and got %d",
			preset.Loggable(q.Name), preset.Loggable(strings.Join(q.ParamTypes, ", ")), len(given))
	}
	bound := make([]Param, len(given))
	for i, paramType := range q.ParamTypes {
		var fits bool
		if bound[i], fits = typed(paramType, given[i]); !fits {
			return nil, preset.InvalidRequest.Refuse("parameter %d of query %s must be of type %s",
				i+1, preset.Loggable(q.Name), preset.Loggable(paramType))
		}
	}
	return bound, nil
}
