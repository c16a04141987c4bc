package db

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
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

var paramGroup = &kind.DetailGroup{Key: "params", Label: "Param", Separator: "="}

var queryTool = kind.Tool{
	Name: "db_query",
	Description: "Run one statement on a database preset, or one command on Redis. Put values in params: " +
		"$1 in PostgreSQL, ? in MySQL.",
	Arguments: []kind.Argument{
		kind.NewArgument("query", "string", ""),
		kind.NewArgument("query_name", "string", "In place of query: one from list_presets"),
		kind.NewArgument("params", "array", "Numbers, booleans and null work too"),
		kind.NewArgument("write", "boolean", "Needed to change anything; asks the user"),
		kind.NewArgument("max_affected", "integer", "Roll back if more rows change (default 100)"),
	},
	Parse: parseQuery,
}

// A queryRequest is a call of db_query.
type queryRequest struct {
	text, name  string
	params      []Param
	write       bool
	maxAffected *int64
	// isPrivileged is set once the server has said that the account is privileged.
	isPrivileged bool
}

func parseQuery(arguments kind.Arguments) (kind.Request, *preset.Refusal) {
	r := &queryRequest{}
	var badParams *preset.Refusal
	r.params, badParams = parseParams(kind.Unwrap(arguments["params"]))
	badTypes := cmp.Or(
		arguments.Decode("query", &r.text),
		arguments.Decode("query_name", &r.name),
		arguments.Decode("write", &r.write),
		arguments.Decode("max_affected", &r.maxAffected),
	)
	r.text = strings.TrimSpace(r.text)
	r.name = strings.TrimSpace(r.name)
	return r, cmp.Or(badTypes, badParams)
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

func (r *queryRequest) Describe() kind.Action {
	return kind.Action{Verb: "query", Object: r.object(), Body: []byte(r.text), Details: describeParams(r.params)}
}

// object is a query's name, or else a digest of the statement, since a literal in that may be private.
func (r *queryRequest) object() string {
	if preset.CheckName(r.name) == nil {
		return r.name
	}
	digest := sha256.Sum256([]byte(r.text))
	return fmt.Sprintf("statement %x", digest[:6])
}

func describeParams(params []Param) []kind.Details {
	shown := kind.Details{Group: paramGroup}
	for i, param := range params {
		value := param.Text
		if param.Type == String {
			value = strconv.Quote(value)
		}
		shown.Fields = append(shown.Fields, kind.Field{Name: strconv.Itoa(i + 1), Value: value})
	}
	return []kind.Details{shown}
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
		if err := session.LastLook(); err != nil {
			return err
		}
		hasCommitted = true
		session.Sent()
		return nil
	}
	result, err := g.rules.withConn(ctx, session, func(conn Conn, result *Result) error {
		err := conn.Run(ctx, g.statement, result, commit)
		hasCommitted = hasCommitted && !errors.Is(err, ErrStale)
		return err
	})
	if _, isPrivileged := asPrivileged(err); isPrivileged && !g.statement.MayUsePrivilege {
		g.rules.seenPrivileged.Store(true)
		stricter := *g.request
		stricter.isPrivileged = true
		return kind.Outcome{Code: privilegedAccount, Next: &kind.Step{Request: &stricter, Replaces: true}}, nil
	}
	answer, isAnswer := errors.AsType[*ServerError](err)
	if hasCommitted && err != nil && !isAnswer {
		return kind.Outcome{}, OutcomeUnknown.Refuse("the server's answer to the commit was lost, so the change may " +
			"or may not have been made; look before you try again")
	}
	outcome, err := outcomeOf(session, g.action.Verb, result, err)
	if isAnswer && answer.isWriteInRead() && !g.statement.Write && g.request.name == "" {
		outcome.Head += ", since a read cannot write" + g.rules.writeAdvice()
	}
	return outcome, err
}

// isWriteInRead knows the standard's code for a change in a read-only transaction, and MySQL's own.
func (e *ServerError) isWriteInRead() bool {
	return strings.Contains(e.Code, "25006") || strings.HasPrefix(e.Code, "1792")
}
