// Package db is what the kinds for databases share: their keys, their two tools, and the check and result of a call.
//
// A kind's folder has only an Engine, which speaks the server's protocol and makes the server hold a read to reading.
package db

import (
	"slices"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// The codes that these kinds add.
const (
	StatementNotAllowed preset.Code = "statement_not_allowed"
	// OutcomeUnknown is a write that may or may not have been carried out.
	OutcomeUnknown preset.Code = "outcome_unknown"
	// CertificateChanged is a server that does not show the certificate that a person has pinned.
	CertificateChanged preset.Code = "host_key_changed"

	// These two are only for the log: the server's own refusal, and a statement that was held back for a question.
	statementFailed   preset.Code = "statement_failed"
	privilegedAccount preset.Code = "privileged_account"
)

// NewKind returns the type of preset for an engine.
func NewKind(engine *Engine) *kind.Kind {
	return &kind.Kind{
		Type:  engine.Type,
		Keys:  slices.Clone(keys),
		Tools: []kind.Tool{queryTool, schemaTool},
		Setup: engine.setup(),
		Serve: engine.Serve,
		Load: func(shared *preset.Preset, decode func(into any) error) (kind.Rules, error) {
			return Load(engine, shared, decode)
		},
	}
}

// A request is one of these kinds'. Each sort checks itself.
type request interface {
	kind.Request
	check(*Rules) (kind.Grant, *preset.Refusal)
}

// Check implements kind.Rules.
func (p *Rules) Check(asked kind.Request) (kind.Grant, *preset.Refusal) {
	r, isOurs := asked.(request)
	if !isOurs {
		return nil, preset.InvalidRequest.Refuse("preset %s takes database requests", preset.Loggable(p.name))
	}
	return r.check(p)
}
