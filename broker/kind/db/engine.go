package db

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"time"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// Engine is all that differs from one sort of database to another.
type Engine struct {
	// Type is the preset's type, and Schemes are those of the server's URLs.
	Type        string
	Schemes     []string
	DefaultPort int
	// NeedsUser is set if the server has no account without a name.
	NeedsUser bool
	// MayLackPassword is set if a server often has none, so that a preset need name no secret.
	MayLackPassword bool
	// WrongPassword is the code of the *ServerError with which Connect reports one.
	WrongPassword string
	// HasSchemas is set if Connect applies Login.Schema.
	HasSchemas bool
	// IsKeyValue is set if the server has numbered databases, and keys in place of tables. A key is data, so the log
	// never has one.
	IsKeyValue bool

	// Check refuses a statement that must not be sent, and describes any other. It does no I/O.
	Check func(Statement) (Checked, *preset.Refusal)
	// CountParams, if set, says how many parameters a statement takes, where its text leaves no doubt.
	CountParams func(text string) (count int, isSure bool)
	// Connect logs in. It takes nothing from the environment or from files.
	Connect func(context.Context, Login) (Conn, error)
	// ReadOnlyAccount returns the few lines, in the server's language, that make an account which can only read.
	// password goes into them as it is.
	ReadOnlyAccount func(database, password string) string
	// Serve is kind.Kind's, and gives programs their sessions. Without it, the engine's presets have the tools only.
	Serve func(kind.Run) (kind.Service, error)
	// HasMachineRights logs in, and reports whether the account has a right that bars a session. It goes with Serve.
	HasMachineRights func(context.Context, Login) (bool, error)
}

// Statement is one statement or command, as it will be sent.
type Statement struct {
	Text string
	// Params are bound by the server, and never become part of Text.
	Params []Param
	// Write is set if a write was asked for. Otherwise the server must be made to refuse any change.
	Write bool
	// MaxAffected is the most rows that a write may change. Past it, the write must be rolled back.
	MaxAffected int64
	// MayUsePrivilege is set if a person has written the statement, or was told of the account's rights when they
	// approved it. Otherwise a Conn whose account is privileged must fail with a *PrivilegedError, and not run it.
	MayUsePrivilege bool
}

// Param is a value as the agent wrote it, so a number has every digit.
type Param struct {
	Type ParamType
	// Text is a string's own text, and the JSON of any other value.
	Text string
}

// ParamType is the JSON type of a Param.
type ParamType int

// The types. Structure is an array or an object.
const (
	Null ParamType = iota
	String
	Number
	Boolean
	Structure
)

// Checked is what an engine can tell of a statement without the server.
type Checked struct {
	// Verb, such as SELECT, goes into the log. It must come from a list of the engine's own.
	Verb string
	// Irreversible says, in a sentence for a person, what of a write the server cannot roll back. It takes the
	// place of the words about the limit of rows, so it must give that limit if it still applies.
	Irreversible string
}

// Login is where an engine connects, and as whom.
type Login struct {
	// Dial is the only way to the server.
	Dial func(context.Context) (kind.KeptConn, error)
	// TLS is nil if the preset goes without. Otherwise the password must not be sent before its handshake.
	TLS                      *tls.Config
	User, Password, Database string
	// Schema, if set, is the one in which a statement's tables are looked for.
	Schema string
	// Timeout is the preset's, for a server that can hold a statement to it by itself.
	Timeout time.Duration
}

// Conn is logged in, and serves one run at a time.
//
// When ctx ends, a method must stop the work on the server too, and return soon. It returns a *ServerError if the
// server refused the statement, and ErrStale if nothing of the statement was sent.
type Conn interface {
	io.Closer
	// Privilege names the right, such as "a superuser", with which the account could change something or reach the
	// server's machine from within a read. It returns "" if there is none.
	Privilege(ctx context.Context) (string, error)
	// Run runs a statement, and writes what it returns to result until that is full. For a write, it calls commit
	// just before the one message that makes the change last, and does not send that if commit fails.
	Run(ctx context.Context, statement Statement, result *Result, commit func() error) error
	// Schema describes one table, or with none lists them, in few words.
	Schema(ctx context.Context, table string, result *Result) error
	// Reusable reports whether the last run has left nothing behind, so that another can have the connection.
	Reusable() bool
}

// ServerError is the server's own refusal of a statement. It may quote values, so it stays out of the log.
type ServerError struct{ Code, Message string }

func (e *ServerError) Error() string { return e.Code + ": " + e.Message }

// PrivilegedError means that a statement was not run, since the server cannot hold this account to reading.
type PrivilegedError struct{ Privilege string }

func (e *PrivilegedError) Error() string { return "the account is privileged: " + e.Privilege }

// TooManyRows is the refusal for a write that was rolled back.
func TooManyRows(affected, most int64) *preset.Refusal {
	return StatementNotAllowed.Refuse("the statement changed %v rows, and max_affected is %v, so it was rolled back",
		preset.Loggable(affected), preset.Loggable(most))
}

// ErrStale means that a kept connection was dead before any of the statement was sent on it.
var ErrStale = fmt.Errorf("the server has hung up: %w", io.ErrClosedPipe)
