//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "HOME="+env.WorkDir, "WARDEN_HOME="+env.WorkDir+"/home", keychaintest.NoBus, quickExit)
		return nil
	}})
}

func TestBadUsageExitsTwo(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{
		"nonsense", "secret ad", "secret add", "audit --last x", "audit --since soon", "audit --decision maybe", "audit verfy",
		"preset test a", "preset add nothing", "mcp --approval-wait 2m", "approve --yes", "config set colour red",
	} {
		expect(t, w.exit(2, "", strings.Fields(line)...), "--help")
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if !command.Hidden && !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has no example", command.CommandPath())
		}
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(new(app).rootCommand())
}
