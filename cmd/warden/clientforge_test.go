//go:build linux

package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

var forgeRefusal = regexp.MustCompile(`_not_allowed|approval_denied|warden: a call was refused`)

// forgeCommands returns the commands of one sort in testdata/forges/CLIENT.txt: "read", "write" or "refused".
func (w *world) forgeCommands(client, sort string) []string {
	text, err := os.ReadFile("testdata/forges/" + client + ".txt")
	must(w, err)
	var commands []string
	for line := range strings.Lines(string(text)) {
		if command, ok := strings.CutPrefix(strings.TrimSpace(line), sort+" "); ok {
			commands = append(commands, command)
		}
	}
	return commands
}

// runForgeCommands runs a client's commands of one sort in one sandbox. Each that is to be refused must print a
// refusal. Each other must succeed with no refusal in the log, since a client may pass over one.
func (w *world) runForgeCommands(client, sort, flags string) {
	w.Helper()
	commands := w.forgeCommands(client, sort)
	var script strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&script, "(%s) </dev/null 2>&1; echo \"exit $?\"; echo =====\n", command)
	}
	outputs := strings.Split(w.sh("--only-presets "+flags, script.String()), "=====\n")
	if len(commands) == 0 || len(outputs) <= len(commands) {
		w.Fatalf("%d commands printed %q", len(commands), outputs)
	}
	for i, command := range commands {
		asExpected := strings.HasSuffix(outputs[i], "exit 0\n")
		if sort == "refused" {
			asExpected = forgeRefusal.MatchString(outputs[i])
		}
		if !asExpected {
			w.Errorf("%s %s:\n%.600s", sort, command, outputs[i])
		}
	}
	if sort == "refused" {
		return
	}
	for line := range strings.Lines(w.ok("audit", "--last", "5000")) {
		if forgeRefusal.MatchString(line) {
			w.Errorf("after the commands that %s, the log has: %s", sort, line)
		}
	}
}
