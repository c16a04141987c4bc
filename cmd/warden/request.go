package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/cmd/warden/internal/inside"
)

// toolFormHelp is for the help of each command that reads its arguments with toolCall.
const toolFormHelp = "In place of METHOD PATH, any preset takes a tool's name and its arguments as JSON."

// requestFlags are the parts of an HTTP request that are not arguments.
type requestFlags struct {
	query, headers []string
	body, bodyFile string
}

func (f *requestFlags) register(command *cobra.Command) {
	command.Flags().StringArrayVarP(&f.query, "query", "q", nil, "a query parameter, as `name=value`")
	command.Flags().StringArrayVarP(&f.headers, "header", "H", nil, "a header, as `'Name: value'`")
	command.Flags().StringVarP(&f.body, "body", "d", "", "the body, as JSON or `text`")
	command.Flags().StringVar(&f.bodyFile, "body-file", "", "read the body from this `file`, or from stdin if it is -")
}

func (f *requestFlags) anyGiven() bool {
	return len(f.query) > 0 || len(f.headers) > 0 || f.body != "" || f.bodyFile != ""
}

// toolCall reads PRESET METHOD PATH or, for a preset of any kind, PRESET TOOL JSON.
func (f *requestFlags) toolCall(args []string, env string, fields []string) (inside.Call, error) {
	presetName := args[0]
	if tool := kinds.Tool(args[1]); tool != nil {
		if f.anyGiven() {
			return inside.Call{}, usagef("with a tool's name, the whole request goes in the JSON")
		}
		arguments, err := withShared(args[2], presetName, env, fields)
		return inside.Call{Tool: tool.Name, Arguments: arguments}, err
	}
	request, err := f.httpRequest(args[1], args[2])
	if err != nil {
		return inside.Call{}, err
	}
	arguments, err := request.Arguments(presetName, env, fields)
	if err != nil {
		return inside.Call{}, usagef("the method, path and headers must be UTF-8")
	}
	return inside.Call{Tool: httpapi.ToolName, Arguments: arguments}, nil
}

// withShared adds what the command line gave to a tool's own arguments.
func withShared(object, presetName, env string, fields []string) (jsontext.Value, error) {
	all := struct {
		Preset string         `json:"preset"`
		Env    string         `json:"env,omitempty"`
		Fields []string       `json:"fields,omitempty"`
		Own    jsontext.Value `json:",embed"` //nolint:staticcheck // It does not know this option.
	}{Preset: presetName, Env: env, Fields: fields, Own: jsontext.Value(object)}
	arguments, err := json.Marshal(all)
	if err != nil {
		return nil, usagef("a tool's arguments must be one JSON object, without preset")
	}
	return arguments, nil
}

func (f *requestFlags) httpRequest(method, path string) (*httpapi.Request, error) {
	query, err := splitPairs("--query", f.query, "=")
	if err != nil {
		return nil, err
	}
	headers, err := splitPairs("--header", f.headers, ":")
	if err != nil {
		return nil, err
	}
	body, err := f.readBody()
	if err != nil {
		return nil, err
	}
	return &httpapi.Request{Method: method, Path: path, Query: query, Headers: headers, Body: body}, nil
}

// maxBodyRead is past the limit of any body, so that a longer one is refused by the check and is never sent cut short.
const maxBodyRead = 2*httpapi.MaxBodyBytes + 1

func (f *requestFlags) readBody() ([]byte, error) {
	switch {
	case f.bodyFile == "":
		return []byte(f.body), nil
	case f.body != "":
		return nil, usagef("give either --body or --body-file")
	case f.bodyFile == "-":
		return io.ReadAll(io.LimitReader(os.Stdin, maxBodyRead))
	}
	file, err := os.Open(f.bodyFile)
	if err != nil {
		return nil, fmt.Errorf("--body-file: %w", err)
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxBodyRead))
}

// splitPairs cuts each value of a flag at its first separator.
func splitPairs(flag string, pairs []string, separator string) ([]kind.Field, error) {
	var fields []kind.Field
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, separator)
		if !ok {
			return nil, usagef("%s needs a name, %q and a value", flag, separator)
		}
		fields = append(fields, kind.Field{Name: name, Value: value})
	}
	return fields, nil
}
