//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/warden/warden/keychain/keychaintest"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	useScratchHome := func(env *testscript.Env) error {
		env.Setenv("HOME", env.WorkDir)
		env.Setenv("WARDEN_HOME", env.WorkDir+"/home")
		env.Vars = append(env.Vars, keychaintest.NoBus, quickExit)
		return nil
	}
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: useScratchHome})
}

func TestBadUsageExitsTwo(t *testing.T) {
	w := newWorld(t)
	for _, line := range []string{
		"nonsense",
		"secret ad",
		"secret add",
		"audit --last x",
		"audit --since soon",
		"audit --decision maybe",
		"audit verfy",
		"preset test a",
		"preset add nothing",
		"mcp --approval-wait 2m",
		"approve --yes",
		"config set colour red",
	} {
		expect(t, w.exit(exitUsage, "", strings.Fields(line)...), "--help")
	}
}
