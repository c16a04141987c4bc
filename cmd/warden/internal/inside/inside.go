// Package inside is the door through which `warden mcp` and `warden call` reach a run's broker from its sandbox.
package inside

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrOnlyTools is what every other command that needs the home answers in a sandbox.
var ErrOnlyTools = errors.New(
	"inside `warden run`, only `warden mcp` and `warden call` work; the user can do this outside")

// A Greeting is the first line that a command sends out of the sandbox. The agent can write it, so it can only narrow
// the run's client.
type Greeting struct {
	Env         string  `json:"env"`
	WaitSeconds float64 `json:"wait_seconds"`
	// Call is nil if MCP follows.
	Call *Call `json:"call"`
}

// A Call is one use of a tool, as an agent would make it.
type Call struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
}

// repeatsAllowed lets a header that is given twice reach the check, which says what is wrong with it.
var repeatsAllowed = jsontext.AllowDuplicateNames(true)
