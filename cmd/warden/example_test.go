package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// shellWord is as much of a shell's grammar as the examples use.
var shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)

// exampleCalls returns the arguments of each call of warden in an example. Their quotes stay.
func exampleCalls(example string) [][]string {
	var calls [][]string
	for line := range strings.Lines(strings.ReplaceAll(example, "\\\n", "")) {
		_, arguments, isCall := strings.Cut(line, " warden ")
		if !isCall {
			continue
		}
		var call []string
		for _, word := range shellWord.FindAllString(arguments, -1) {
			if word == "#" || word == "|" || word == "<" || word == ">" {
				break
			}
			call = append(call, word)
		}
		calls = append(calls, call)
	}
	return calls
}

// parseCall finds the command that args would run, and checks its flags and arguments. It runs nothing.
func parseCall(args []string) (*cobra.Command, error) {
	command, rest, err := new(app).rootCommand().Find(args)
	if err != nil {
		return nil, err
	}
	if err := command.ParseFlags(rest); err != nil {
		return nil, err
	}
	positional := command.Flags().Args()
	if command.HasSubCommands() && len(positional) > 0 {
		return nil, usagef("unknown command %q", positional[0])
	}
	return command, command.ValidateArgs(positional)
}

func TestEveryCommandHasAnExampleThatParses(t *testing.T) {
	for _, command := range commandsUnder(new(app).rootCommand()) {
		if command.Hidden {
			continue
		}
		path := command.CommandPath()
		isShown := false
		for _, args := range exampleCalls(command.Example) {
			called, err := parseCall(args)
			if err != nil {
				t.Errorf("%s has the example %q: %v", path, args, err)
			} else if strings.HasPrefix(called.CommandPath()+" ", path+" ") {
				isShown = true
			}
		}
		if !isShown {
			t.Errorf("%s has no example", path)
		}
	}
}
