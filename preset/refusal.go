package preset

import "fmt"

// Code is the stable first word of a refusal. Agents and scripts match on it.
type Code string

// The reasons for which Check refuses.
const (
	InvalidRequest    Code = "invalid_request"
	InvalidPath       Code = "invalid_path"
	MethodNotAllowed  Code = "method_not_allowed"
	PathNotAllowed    Code = "path_not_allowed"
	QueryNotAllowed   Code = "query_not_allowed"
	GraphQLNotAllowed Code = "graphql_not_allowed"
	ApprovalDenied    Code = "approval_denied"
	PresetExpired     Code = "preset_expired"
	TooLarge          Code = "too_large"
)

// Refusal is Warden's own answer to a call. An agent reads Reason, so it never
// spells out a command that would widen access.
type Refusal struct {
	Code   Code
	Reason string
}

func (r *Refusal) Error() string { return string(r.Code) + ": " + r.Reason }

// Refuse returns a Refusal with this code.
func (c Code) Refuse(format string, args ...any) *Refusal {
	return &Refusal{Code: c, Reason: fmt.Sprintf(format, args...)}
}
