// Package agent knows the coding agents that a run may launch.
package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// Agent is what is known of a coding agent.
type Agent struct {
	// ModelOrigins are its own model's API.
	ModelOrigins []string
	// ModelKeys are the variables that hold its own model's key. They pass into the sandbox.
	ModelKeys []string

	variable, folder string   // its state, which stays writable
	Runs             []string // what in there it runs on the host
	Copied           []string // files beside it that mix state with commands; changes to them are dropped
}

var agents = map[string]Agent{
	"claude": {
		ModelKeys:    []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
		ModelOrigins: []string{"https://api.anthropic.com"}, variable: "CLAUDE_CONFIG_DIR", folder: ".claude", Copied: []string{".claude.json"},
		Runs: []string{"settings.json", "settings.local.json", ".claude.json", ".config.json", "hooks", "plugins", "commands", "agents", "skills", "local", "statusline*"},
	},
	"codex": {
		ModelKeys:    []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
		ModelOrigins: []string{"https://api.openai.com", "https://chatgpt.com"}, variable: "CODEX_HOME", folder: ".codex",
		Runs: []string{"config.toml", "*.config.toml", ".env", "hooks.json", "hooks", "rules", "plugins", "packages", "bin"},
	},
	"gemini": {
		ModelKeys:    []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"},
		ModelOrigins: []string{"https://generativelanguage.googleapis.com", "https://cloudcode-pa.googleapis.com"}, folder: ".gemini",
		Runs: []string{"settings.json", "trustedFolders.json", ".env", "hooks", "extensions", "commands", "policies", "tmp/bin"},
	},
}

// Find returns the agent that program is, or the zero Agent.
func Find(program string) Agent {
	name := filepath.Base(program)
	return agents[strings.ToLower(strings.TrimSuffix(name, filepath.Ext(name)))]
}

// StateFolder returns where the agent keeps its state, or "".
func (a Agent) StateFolder(home string) string {
	if a.folder == "" {
		return ""
	}
	return cmp.Or(os.Getenv(a.variable), filepath.Join(home, a.folder))
}
