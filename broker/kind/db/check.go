package db

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// readsScope is that of a window which covers each read that has no approval of its own.
const readsScope = "reads"

const privilegeEffect = "any statement can change data or reach the server's machine."

func (r *queryRequest) check(p *Rules) (kind.Grant, *preset.Refusal) {
	switch {
	case (r.text == "") == (r.name == ""):
		return nil, preset.InvalidRequest.Refuse("give either query or query_name")
	case r.maxAffected != nil && *r.maxAffected < 0:
		return nil, preset.InvalidRequest.Refuse("max_affected cannot be negative")
	case r.name != "":
		return r.checkNamed(p)
	case p.NamedOnly:
		return nil, StatementNotAllowed.Refuse("preset %s allows only its named queries, by query_name; it has %s",
			preset.Loggable(p.name), p.queryNames())
	case strings.Contains(r.text, "\x00"):
		return nil, preset.InvalidRequest.Refuse("the query has a NUL in it")
	case strings.Count(r.text, "\r") > strings.Count(r.text, "\r\n"):
		// To PostgreSQL that ends a comment, where a person would see the line go on.
		return nil, preset.InvalidRequest.Refuse("the query has a carriage return that ends no line; " +
			"put such text in params")
	case len(r.text) > maxStatementBytes:
		return nil, preset.TooLarge.Refuse("the query has %d bytes; the limit is 128 KiB", len(r.text))
	default:
		return r.checkFreeForm(p)
	}
}

func (r *queryRequest) checkFreeForm(p *Rules) (kind.Grant, *preset.Refusal) {
	isPrivileged := p.isPrivileged() || r.isPrivileged
	// If a person is sure to be asked, one question can cover an account that nobody has looked at.
	alwaysAsks := r.write || p.approval == preset.Prompt && !p.hasWindow
	mayBePrivileged := p.Privileged == nil && alwaysAsks
	g, refusal := r.grant(p, Statement{
		Text: r.text, Params: r.params, Write: r.write, MaxAffected: r.rowLimit(defaultMaxAffected),
		MayUsePrivilege: isPrivileged || mayBePrivileged,
	})
	if refusal != nil {
		return nil, refusal
	}
	action := &g.action
	action.NeedsWhole = g.statement.Write || g.statement.MayUsePrivilege
	switch {
	case isPrivileged:
		action.Rule = "a privileged account"
		action.Exact += ", on a privileged account"
		action.Approval = preset.Stricter(p.approval, preset.Prompt)
		action.Read = false
		action.Scope = ""
		action.Effect = strings.TrimSpace(action.Effect + " The account is privileged, so " + privilegeEffect)
		action.Advice = "Each free-form statement asks, since the account is privileged. " +
			p.readOnlyAdvice(passwordToFillIn)
	case mayBePrivileged:
		action.Effect = strings.TrimSpace(action.Effect + " If the account is privileged, " + privilegeEffect)
	}
	if !p.engine.IsKeyValue {
		showLines(action, r.text)
	}
	return g, nil
}

// showLines keeps a person from mistaking where a comment ends. On one line, a break looks like a backslash and an "n",
// so a WHERE that is commented out could pass for one that holds, and the other way round.
func showLines(action *kind.Action, sql string) {
	lines := strings.Count(sql, "\n") + 1
	if lines > 1 {
		action.Readable = func() string { return sql }
	}
	if !strings.Contains(sql, "--") && !strings.Contains(sql, "#") {
		return
	}
	if lines > 1 {
		action.Effect += fmt.Sprintf(" It has %d lines, and what follows a comment's line is run.", lines)
	}
	if strings.Contains(sql, `\n`) || strings.Contains(sql, `\r`) {
		action.Effect += ` A \n or \r within a line is no break, and ends no comment.`
	}
	action.Effect = strings.TrimSpace(action.Effect)
}

func (r *queryRequest) checkNamed(p *Rules) (kind.Grant, *preset.Refusal) {
	query, refusal := p.findQuery(r.name)
	if refusal != nil {
		return nil, refusal
	}
	params, refusal := query.bind(r.params)
	if refusal != nil {
		return nil, refusal
	}
	if !query.ReadOnly && !r.write {
		return nil, StatementNotAllowed.Refuse("query %s is a write", preset.Loggable(query.Name)).Then(p.writeAdvice())
	}
	ownLimit := int64(cmp.Or(query.MaxAffected, defaultMaxAffected))
	g, refusal := r.grant(p, Statement{
		Text: query.Template, Params: params, Write: !query.ReadOnly, MaxAffected: r.rowLimit(ownLimit),
		MayUsePrivilege: true,
	})
	if refusal != nil {
		return nil, refusal
	}
	action := &g.action
	action.Rule = "query " + query.Name
	action.Sentence = query.Description
	action.Approval = cmp.Or(query.Approval, action.Approval)
	switch {
	case g.statement.Write && g.statement.MaxAffected > ownLimit:
		// Neither the query's approval nor a window was given for so many rows.
		action.Approval = preset.Stricter(action.Approval, preset.Prompt)
	case g.statement.Write, query.Approval != "":
		action.Scope = "query " + query.Name + " with any parameters"
	}
	return g, nil
}

func (r *queryRequest) rowLimit(usual int64) int64 {
	if r.maxAffected == nil {
		return usual
	}
	return *r.maxAffected
}

// grant admits a statement as a plain read, or as a write that asks each time.
func (r *queryRequest) grant(p *Rules, statement Statement) (*queryGrant, *preset.Refusal) {
	if statement.Write && !p.AllowWrite {
		return nil, StatementNotAllowed.Refuse("preset %s allows only reads", preset.Loggable(p.name))
	}
	checked, refusal := p.engine.Check(statement)
	if refusal != nil {
		return nil, p.withWriteAdvice(statement, refusal)
	}
	action := kind.Action{
		Target: p.place(), Verb: checked.Verb, Object: r.object(),
		Body: []byte(statement.Text), Details: describeParams(statement.Params),
	}
	action.Exact = action.Verb + " " + action.Object
	if statement.Write {
		action.Exact += fmt.Sprintf(", as a write with max_affected %d", statement.MaxAffected)
		action.Rule = "allow_write"
		action.Approval = preset.Stricter(p.approval, preset.Prompt)
		action.Effect = cmp.Or(checked.Irreversible,
			"It is rolled back if it changes more than "+countRows(statement.MaxAffected)+".")
	} else {
		action.Rule = "a read"
		action.Approval = p.approval
		action.Read = true
		action.Scope = readsScope
	}
	return &queryGrant{rules: p, request: r, statement: statement, action: action}, nil
}

// withWriteAdvice says how to go on after a read was refused, if it would do as a write.
func (p *Rules) withWriteAdvice(statement Statement, refusal *preset.Refusal) *preset.Refusal {
	statement.Write = true
	if _, stillRefused := p.engine.Check(statement); stillRefused != nil {
		return refusal
	}
	if p.AllowWrite && strings.Contains(refusal.Reason, "write: true") {
		return refusal
	}
	return refusal.Then(p.writeAdvice())
}

// writeAdvice follows the reason why a read could not write.
func (p *Rules) writeAdvice() string {
	if p.AllowWrite {
		return "; to change something, repeat the call with write: true"
	}
	return "; this preset allows only reads, so ask the user if you need to change something"
}

// passwordToFillIn is not valid SQL, so lines that an agent has seen cannot make an account whose password it knows.
const passwordToFillIn = "<a new password, in quotes>"

func (p *Rules) readOnlyAdvice(password string) string {
	return "To make an account that can only read, run this in the database:\n" +
		p.engine.ReadOnlyAccount(p.Database, password)
}
