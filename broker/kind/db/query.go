package db

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/rawjson"
	"github.com/warden/warden/preset"
)

const (
	defaultMaxAffected = 100
	// maxStatementBytes keeps a statement and its parameters short enough to be shown whole.
	maxStatementBytes = 128 << 10
	maxParams         = 1000
)

var paramGroup = &kind.DetailGroup{Key: "params", Label: "Parameter", Separator: "="}

var queryTool = kind.Tool{
	Name: "db_query",
	Description: "Run one statement on a database preset, or one command on Redis. Put values in params: " +
		"$1 in PostgreSQL, ? in MySQL.",
	Arguments: []kind.Argument{
		kind.NewArgument("query", "string", ""),
		kind.NewArgument("params", "array", ""),
		kind.NewArgument("write", "boolean", "Needed to change anything; asks the user"),
		kind.NewArgument("max_affected", "integer", "Roll back if more rows change (default 100)"),
	},
	Parse: parseQuery,
}

// A queryRequest is a call of db_query.
type queryRequest struct {
	text        string
	params      []Param
	write       bool
	maxAffected *int64
	// privilege is set once the server has said that the account is privileged.
	privilege string
}

func parseQuery(arguments kind.Arguments) (kind.Request, *preset.Refusal) {
	r := &queryRequest{}
	var badParams *preset.Refusal
	r.params, badParams = parseParams(kind.Unwrap(arguments["params"]))
	return r, cmp.Or(
		arguments.Decode("query", &r.text),
		arguments.Decode("write", &r.write),
		arguments.Decode("max_affected", &r.maxAffected),
		badParams,
	)
}

func parseParams(list jsontext.Value) ([]Param, *preset.Refusal) {
	switch {
	case len(list) == 0:
		return nil, nil
	case list.Kind() != '[':
		return nil, preset.InvalidRequest.Refuse("params must be a list")
	case len(list) > maxStatementBytes:
		return nil, preset.TooLarge.Refuse("params is past the limit of 128 KiB")
	}
	var params []Param
	for _, item := range rawjson.Items(list) {
		params = append(params, paramOf(item))
	}
	if len(params) > maxParams {
		return nil, preset.TooLarge.Refuse("there can be at most %d params", maxParams)
	}
	return params, nil
}

func paramOf(value jsontext.Value) Param {
	switch value.Kind() {
	case 'n':
		return Param{Type: Null, Text: "null"}
	case '"':
		text, _ := rawjson.Scalar(value) // It has been read as JSON before.
		return Param{Type: String, Text: text}
	case '0':
		return Param{Type: Number, Text: string(value)}
	case 't', 'f':
		return Param{Type: Boolean, Text: string(value)}
	default:
		return Param{Type: Structure, Text: string(value)}
	}
}

// Describe gives the log a digest of the statement, since a literal in it may be private.
func (r *queryRequest) Describe() kind.Action {
	digest := sha256.Sum256([]byte(strings.TrimSpace(r.text)))
	shown := kind.Details{Group: paramGroup}
	for i, param := range r.params {
		value := param.Text
		if param.Type == String {
			value = strconv.Quote(value)
		}
		shown.Fields = append(shown.Fields, kind.Field{Name: strconv.Itoa(i + 1), Value: value})
	}
	return kind.Action{
		Verb: "query", Object: fmt.Sprintf("statement %x", digest[:6]),
		Body: []byte(strings.TrimSpace(r.text)), Details: []kind.Details{shown},
	}
}

func (r *queryRequest) check(p *Rules) (kind.Grant, *preset.Refusal) {
	statement, refusal := r.statement(p)
	if refusal != nil {
		return nil, refusal
	}
	checked, refusal := p.engine.Check(statement)
	if refusal != nil {
		return nil, refusal
	}
	action := r.Describe()
	action.Target = p.place()
	action.Verb = checked.Verb
	action.Exact = fmt.Sprintf("write=%t max_affected=%d", statement.Write, statement.MaxAffected)
	action.Approval = preset.Stricter(p.approval, preset.Prompt)
	switch {
	case statement.Write:
		action.Rule = "allow_write"
		action.Effect = cmp.Or(checked.Irreversible,
			fmt.Sprintf("It is rolled back if it changes more than %s.", countRows(statement.MaxAffected)))
	case statement.MayUsePrivilege:
		action.Rule = "a privileged account"
	default:
		action.Rule = "a read"
		action.Approval = p.approval
		action.Read = true
		action.Scope = "reads"
	}
	if statement.MayUsePrivilege {
		action.Effect = strings.TrimSpace(action.Effect +
			" The account is privileged, so any statement can change data or reach the server's machine.")
	}
	return &queryGrant{rules: p, request: r, statement: statement, action: action}, nil
}

// statement checks the request against the preset's keys.
func (r *queryRequest) statement(p *Rules) (Statement, *preset.Refusal) {
	s := Statement{
		Text: strings.TrimSpace(r.text), Params: r.params, Write: r.write, MaxAffected: defaultMaxAffected,
		MayUsePrivilege: p.Privileged || r.privilege != "",
	}
	if r.maxAffected != nil {
		s.MaxAffected = *r.maxAffected
	}
	switch {
	case p.NamedOnly:
		return s, StatementNotAllowed.Refuse("preset %s allows only its named queries", preset.Loggable(p.name))
	case s.Write && !p.AllowWrite:
		return s, StatementNotAllowed.Refuse("preset %s allows only reads", preset.Loggable(p.name))
	case s.Text == "" || strings.Contains(s.Text, "\x00"):
		return s, preset.InvalidRequest.Refuse("the query is empty, or has a NUL in it")
	case len(s.Text) > maxStatementBytes:
		return s, preset.TooLarge.Refuse("the query has %d bytes; the limit is 128 KiB", len(s.Text))
	case s.MaxAffected < 0:
		return s, preset.InvalidRequest.Refuse("max_affected cannot be negative")
	default:
		return s, nil
	}
}

// A queryGrant is an admitted statement.
type queryGrant struct {
	rules     *Rules
	request   *queryRequest
	statement Statement
	action    kind.Action
}

func (g *queryGrant) Action() kind.Action { return g.action }

func (g *queryGrant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	hasCommitted := false
	commit := func() error {
		hasCommitted = true
		session.Sent()
		return context.Cause(ctx)
	}
	result, err := g.rules.withConn(ctx, session, func(conn Conn, result *Result) error {
		return conn.Run(ctx, g.statement, result, commit)
	})
	if privileged, isPrivileged := asPrivileged(err); isPrivileged {
		stricter := *g.request
		stricter.privilege = privileged.Privilege
		return kind.Outcome{Next: &kind.Step{Request: &stricter, Replaces: true}}, nil
	}
	if hasCommitted && isBroken(err) {
		return kind.Outcome{}, OutcomeUnknown.Refuse("the connection broke at the commit, so the change may or may " +
			"not have been made; look before you try again")
	}
	return outcomeOf(g.action.Verb, result, err)
}
