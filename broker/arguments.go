package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

// Call is a request through a preset.
type Call struct {
	// Tool names the kind's tool that the request is for.
	Tool        string
	Preset, Env string
	// Request is nil only in a call that is rejected, or that reads on.
	Request kind.Request
	// Fields, if any, are all that is wanted of a JSON body.
	Fields []string
	// Result names a kept result to read from Offset on, in place of a new request.
	Result string
	Offset int
}

// EnvArgument is the argument that chooses an environment. A door lists it only in a home that has some.
var EnvArgument = kind.NewArgument("env", "string", "")

// The arguments that go before and after a tool's own.
var (
	leadingArguments  = []kind.Argument{kind.NewArgument("preset", "string", "From list_presets").Require()}
	trailingArguments = []kind.Argument{
		kind.NewArgument("fields", "array", "Keep only these JSON fields, e.g. id, owner.login"),
		kind.NewArgument("result", "string", "With offset or fields: read a cut result again"),
		kind.NewArgument("offset", "integer", ""),
		EnvArgument,
	}
)

// ArgumentsOf returns all the arguments that a kind's tool takes.
func ArgumentsOf(tool *kind.Tool) []kind.Argument {
	return slices.Concat(leadingArguments, tool.Arguments, trailingArguments)
}

// ReadCall reads the JSON arguments of a kind's tool. With a refusal it returns as much as it could read, for the log.
func ReadCall(tool *kind.Tool, object []byte) (Call, *preset.Refusal) {
	call := Call{Tool: tool.Name}
	arguments, badNames := kind.ReadArguments(object, ArgumentsOf(tool))
	badTypes := cmp.Or(
		arguments.Decode("preset", &call.Preset),
		arguments.Decode("env", &call.Env),
		arguments.Decode("result", &call.Result),
		arguments.Decode("offset", &call.Offset),
	)
	call.Preset = strings.TrimSpace(call.Preset)
	var badRequest, badFields *preset.Refusal
	call.Request, badRequest = tool.Parse(arguments)
	call.Fields, badFields = arguments.Fields()
	return call, cmp.Or(badNames, badTypes, call.checkShared(), badRequest, badFields)
}

func (c Call) checkShared() *preset.Refusal {
	switch {
	case c.Preset == "":
		return preset.InvalidRequest.Refuse("preset is required; list_presets shows them")
	case c.Offset < 0 || c.Offset > 0 && c.Result == "":
		return preset.InvalidRequest.Refuse(
			"offset is a place in a cut result, and goes with result; for an API's own paging use query")
	default:
		return nil
	}
}
