package db

import (
	"cmp"
	"context"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

const maxTableNameBytes = 512

var schemaTool = kind.Tool{
	Name:        "db_schema",
	Description: "List a database preset's tables, or one table's columns, keys and indexes.",
	Arguments:   []kind.Argument{kind.NewArgument("table", "string", "")},
	ReadOnly:    true,
	Parse: func(arguments kind.Arguments) (kind.Request, *preset.Refusal) {
		r := &schemaRequest{}
		refusal := arguments.Decode("table", &r.table)
		r.table = strings.TrimSpace(r.table)
		return r, refusal
	},
}

// A schemaRequest is a call of db_schema. Warden writes its statements, so it is a read for any account.
type schemaRequest struct{ table string }

// Describe does not name the table, since without the preset it may be a key.
func (r *schemaRequest) Describe() kind.Action {
	return kind.Action{Verb: "schema", Object: "of the database", Read: true}
}

func (r *schemaRequest) check(p *Rules) (kind.Grant, *preset.Refusal) {
	switch {
	case p.NamedOnly:
		return nil, StatementNotAllowed.Refuse("preset %s allows only its named queries", preset.Loggable(p.name))
	case len(r.table) > maxTableNameBytes || strings.Contains(r.table, "\x00"):
		return nil, preset.InvalidRequest.Refuse("that is not a table's name")
	}
	action := r.Describe()
	if !p.engine.IsKeyValue {
		action.Object = cmp.Or(r.table, "all tables")
	} else if r.table != "" {
		action.Object = "of one key"
		action.Body = []byte(r.table)
	}
	action.Exact = action.Verb + " " + action.Object
	action.Target = p.place()
	action.Approval = p.approval
	action.Rule = "a read"
	action.Scope = readsScope
	return &schemaGrant{rules: p, table: r.table, action: action}, nil
}

type schemaGrant struct {
	rules  *Rules
	table  string
	action kind.Action
}

func (g *schemaGrant) Action() kind.Action { return g.action }

func (g *schemaGrant) Run(ctx context.Context, session kind.Session) (kind.Outcome, error) {
	result, err := g.rules.withConn(ctx, session, func(conn Conn, result *Result) error {
		return conn.Schema(ctx, g.table, result)
	})
	return outcomeOf(session, g.action.Verb, result, err)
}
