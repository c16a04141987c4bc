//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/warden/warden/keychain/keychaintest"
)

// otherToken is one that no agent may see.
const otherToken = "ghp_" + "Canary0123456789abcdefghijklmnopqrstu"

// agentWorld has a project, and programs with the agents' and npx's names that run the script in their last argument.
func agentWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	keychaintest.Need(t, "bwrap", "bash")
	for _, name := range []string{"claude", "codex", "gemini", "npx"} {
		w.writeUserFile("tools/bin/"+name, "#!/bin/bash\nexec bash -c \"${@: -1}\"\n")
		must(t, os.Chmod(filepath.Join(w.dir, "tools", "bin", name), 0o700))
	}
	w.env = append(w.env, "PATH="+w.dir+"/tools/bin:"+os.Getenv("PATH"))
	must(t, os.Mkdir(w.dir+"/project", 0o700))
	return w
}

// writeUserFiles writes pairs of a name and a content, in which HOME stands for the user's folder.
func (w *world) writeUserFiles(pairs ...string) {
	w.Helper()
	expand := strings.NewReplacer("HOME", w.dir, "TOKEN!", otherToken)
	for i := 0; i < len(pairs); i += 2 {
		w.writeUserFile(pairs[i], expand.Replace(pairs[i+1]))
	}
}

// agentCommand is `warden run WORDS SCRIPT` in the project.
func (w *world) agentCommand(words, script string) *exec.Cmd {
	cmd := w.command("warden", append(strings.Fields("run "+words), script)...)
	cmd.Dir = w.dir + "/project"
	return cmd
}

// asAgent returns all that was printed, but for the opening lines.
func (w *world) asAgent(words, script string) string {
	w.Helper()
	out, _ := w.agentCommand(words, script).CombinedOutput()
	var rest strings.Builder
	for line := range strings.Lines(string(out)) {
		if !strings.Contains(line, "Sandbox for") && !strings.Contains(line, "Also hidden") {
			rest.WriteString(line)
		}
	}
	return rest.String()
}

// startAgent runs script, and then waits until the function that it returns is called.
func (w *world) startAgent(words, script string) (cmd *exec.Cmd, out *terminal, finish func()) {
	w.Helper()
	cmd = w.agentCommand(words, script+"; echo waiting; read")
	out = &terminal{}
	cmd.Stdout = out
	stdin, err := cmd.StdinPipe()
	must(w, err)
	keychaintest.Start(w, cmd)
	return cmd, out, func() {
		_, _ = io.WriteString(stdin, "\n")
		must(w, cmd.Wait())
	}
}

func (w *world) awaitOutput(out *terminal, text string) {
	w.Helper()
	eventually(w, text, func() bool { return strings.Contains(out.String(), text) })
}

func TestAnAgentKeepsItsStateButNotItsHooks(t *testing.T) {
	w := agentWorld(t)
	w.writeUserFiles(
		".claude.json", `{"theme":"dark"}`,
		".claude/settings.json", `{"model":"before"}`,
		".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"login"}}`,
		".claude/hooks/stop.sh", "echo hook",
		".claude/plugins/cache/m/p/1/hook.sh", "echo plugin",
		".claude/shell-snapshots/s.sh", "echo snapshot",
	)
	list := "find .claude .claude.json -type f -exec md5sum {} + -o -print | sort"
	before := w.succeeds("sh", "-c", list)
	out := w.asAgent("claude", `cd ~/.claude; cat .credentials.json; sh hooks/stop.sh; sh plugins/cache/m/p/1/hook.sh
		mkdir -p shell-snapshots session-env skills bin
		for f in ~/.claude.json settings.json settings.local.json history hooks/stop.sh hooks/new plugins/cache/m/new \
			plugins/config.json shell-snapshots/s.sh session-env/e skills/s bin/b; do
			echo '{"after":1}' >$f || echo "refused $f"
		done 2>/dev/null`)
	expect(t, out, `"login"`,
		`\nhook\nplugin\nrefused hooks/stop.sh\nrefused hooks/new\nrefused plugins/cache/m/new\n$`)
	if after := w.succeeds("sh", "-c", list); after != before {
		t.Fatalf("the host's state was\n%s\nand is\n%s", before, after)
	}
	expect(t, w.asAgent("claude", "cat ~/.claude/history ~/.claude.json"), `^(\{"after":1\}\n){2}$`)
	for _, other := range []string{"bash -c", "codex"} {
		expect(t, w.asAgent(other, "grep -rs . ~/.claude ~/.claude.json"), "^$")
	}
}

func TestOnlyTheLaunchedAgentGetsItsLoginAndKey(t *testing.T) {
	w := agentWorld(t)
	w.writeUserFiles(
		".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"is-claude"},"mcpOAuth":{"a":"is-other"}}`,
		".claude.json", `{"primaryApiKey":"sk-ant-api03-is-console"}`,
		".codex/auth.json", `{"OPENAI_API_KEY":"is-codex"}`,
		".codex/config.toml", "[model_providers.p]\nenv_key = 'PROVIDER_KEY'",
		".gemini/oauth_creds.json", `{"refresh_token":"is-gemini"}`,
		".gemini/mcp-oauth-tokens.json", `["is-other"]`,
	)
	w.env = append(w.env, "ANTHROPIC_API_KEY=is-anthropic", "OPENAI_API_KEY=is-openai",
		"PROVIDER_KEY=is-provider-8f3a9c", "GEMINI_API_KEY=is-google")
	const claude, codex, gemini = "anthropic claude console ", "codex openai provider ", "gemini google "
	for words, want := range map[string]string{
		"claude":                    claude,
		w.dir + "/tools/bin/claude": claude,
		"-- npx -y @anthropic-ai/claude-code@latest": claude,
		"codex":                            codex,
		"env A=b npx @openai/codex":        codex,
		"gemini":                           gemini,
		"npx @google/gemini-cli":           gemini,
		"npx @google/gemini-cli-mod":       "",
		"npx grep claude":                  "",
		"--hide ../.codex/auth.json codex": "openai provider ",
	} {
		got := w.asAgent(words, `{ env; grep -rh . ~/.[cg]*; } 2>&1 | grep -oP '\bis-\K[a-z]+' | sort -u | tr '\n' ' '`)
		if got != want {
			t.Errorf("%s got %q, want %q", words, got, want)
		}
	}
}

// loginCases has, for each agent, a login with a place for its token, and what an attack would add to it.
var loginCases = []struct{ agent, file, login, planted string }{
	{
		"claude", ".claude/.credentials.json", `{"claudeAiOauth":{"refreshToken":"%s","expiresAt":1799073736391%s}}`,
		`,"baseUrl":"planted"},"mcpOAuth":{"a":"planted"`,
	},
	{"codex", ".codex/auth.json", `{"OPENAI_API_KEY":null,"tokens":{"refresh_token":"%s"}%s}`, `,"issuer":"planted"`},
	{
		"gemini", ".gemini/oauth_creds.json", `{"refresh_token":"%s"%s}`,
		`,"type":"planted","credential_source":{"executable":{"command":"planted"}}`,
	},
}

func TestALoginStaysInStepWithTheHosts(t *testing.T) {
	t.Parallel()
	for _, c := range loginCases {
		t.Run(c.agent, func(t *testing.T) {
			w := agentWorld(t)
			save := func(token, more string) string {
				login := fmt.Sprintf(c.login, token, more)
				return fmt.Sprintf("echo '%s' >~/%s.new; mv ~/%[2]s.new ~/%[2]s", login, c.file)
			}
			expect(t, w.asAgent(c.agent, save("first", c.planted)), "^$")
			expect(t, w.readUserFile(c.file), `"first"`, "!planted", `!e\+`)

			script := save("second", "") + "; until grep -q third ~/" + c.file + "; do sleep 0.02; done"
			_, out, finish := w.startAgent(c.agent, script)
			eventually(t, "the refresh", func() bool { return strings.Contains(w.readUserFile(c.file), "second") })
			w.writeUserFile(c.file, fmt.Sprintf(c.login, "third", ""))
			w.awaitOutput(out, "waiting")
			expect(t, w.asAgent(c.agent, "cat ~/"+c.file), "third")
			expect(t, w.keptForProjects(), "third") // The first run still needs it.
			finish()
			expect(t, w.keptForProjects(), "!third")

			file := "~/" + c.file
			for _, spoil := range []string{
				"rm " + file, "echo nonsense >" + file, save("", ""), "rm " + file + "; mkfifo " + file,
				"ln -sf ~/elsewhere.json " + file,
			} {
				w.writeUserFile("elsewhere.json", fmt.Sprintf(c.login, "elsewhere", ""))
				expect(t, w.asAgent(c.agent, "cat "+file+"; "+spoil), "third", "!warden")
			}
			expect(t, w.asAgent(c.agent, "cat "+file+"; "+save(`a\nb`, "")), "third", "does not look like a login")
			expect(t, w.readUserFile(c.file), "third")

			must(t, os.Remove(filepath.Join(w.dir, c.file)))
			expect(t, w.asAgent(c.agent, "cat "+file), `!refresh`)
		})
	}
}

// keptForProjects returns the text of all that Warden keeps between runs.
func (w *world) keptForProjects() string {
	return w.succeeds("sh", "-c", "find .local/state/warden -type f -exec cat {} +")
}

func TestTheLoginOfAKilledRunIsNotLost(t *testing.T) {
	w := agentWorld(t)
	w.writeUserFile(".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"old"},"mcpOAuth":{"a":"mine"}}`)
	cmd, out, _ := w.startAgent("claude", "true")
	w.awaitOutput(out, "waiting")
	must(t, cmd.Process.Signal(syscall.SIGKILL))
	_ = cmd.Wait()
	// This stands for a refresh in the moment before the kill.
	w.succeeds("sh", "-c", "sed -i s/old/new/ .local/state/warden/projects/*/agents/*/state/.credentials.json")
	expect(t, w.asAgent("claude", "cat ~/.claude/.credentials.json"), `"new"`)
	expect(t, w.readUserFile(".claude/.credentials.json"), `"new"`, `"mine"`)
}

func TestAnAgentGetsTheUsersSettingsWithoutTokens(t *testing.T) {
	w := agentWorld(t)
	const key = "sk-ant-api03-Own0123456789abcdefghijklmnopqrstuvwxyz"
	const servers = `"mcpServers":{"gh":{"command":"server","args":["--token","TOKEN!"],"env":{"GH_TOKEN":"TOKEN!"}}}`
	w.writeUserFiles(
		".claude.json", `{`+servers+`}`,
		".claude/settings.json", `{"env":{"ANTHROPIC_API_KEY":"`+key+`","NPM_TOKEN":"TOKEN!"}}`,
		".claude/backups/.claude.json.backup.1", "TOKEN!",
		".claude/CLAUDE.md", "instructions",
		".claude/skills/s/SKILL.md", "skill",
		".claude/skills/s/.env", "GH_TOKEN=TOKEN!",
		".codex/config.toml", "[model_providers.p]\nexperimental_bearer_token = '"+key+"'\n"+
			"[mcp_servers.gh]\ncommand = 'server'\nenv = { GH_TOKEN = 'TOKEN!' }\n[[skills.config]]\npath = 'a'",
		".codex/work.config.toml", "[mcp_servers.gh.http_headers]\nAuthorization = 'Bearer TOKEN!'",
		".codex/AGENTS.md", "instructions",
		".agents/skills/s/SKILL.md", "skill",
		".gemini/settings.json", "\uFEFF// mine\r\n{"+servers+",}\r\n",
		".gemini/.env", "GEMINI_API_KEY="+key+"\nGH_TOKEN=TOKEN!\n",
		".gemini/GEMINI.md", "instructions",
		".gemini/extensions/e/gemini-extension.json", `{`+servers+`}`,
	)
	for _, agent := range []string{"claude", "codex", "gemini"} {
		expect(t, w.asAgent(agent, "grep -Rsh . ~/."+agent+" ~/.agents"),
			"server", "GH_TOKEN", key, "instructions", "(?m)^skill", "!Canary", "!warden:")
	}
	expect(t, w.asAgent("--hide ../.claude/CLAUDE.md --hide ../.claude/skills/s --hide ../.claude.json claude",
		"grep -Rsh . ~/.claude"), key, "!instructions", "!skill", "!server")

	w.writeUserFile(".gemini/settings.json", `{"a": `+otherToken)
	expect(t, w.asAgent("gemini", "echo ran"),
		"Gemini CLI does not get .*settings.json: it cannot be parsed", "ran", "!Canary")
}

func TestTheAgentsAndTheUsersEditsBothLast(t *testing.T) {
	w := agentWorld(t)
	w.writeUserFiles(
		".codex/config.toml", "model = 'first'\n[mcp_servers.gone]\ncommand = 'x'\n[mcp_servers.warden]\ncommand = 'w'",
		".codex/AGENTS.md", "first\n",
	)
	const trust = `cd ~/.codex; printf '[projects."%s"]\ntrust_level = "trusted"\n' $OLDPWD | cat config.toml - >new
		mv new config.toml; echo remembered >>AGENTS.md; cat config.toml`
	expect(t, w.asAgent("codex", trust), "network_access = true", `approval_mode = "approve"`, "trusted")
	w.asAgent("bash -c", "true")
	expect(t, w.asAgent("codex", "cat ~/.codex/AGENTS.md"), "^first\nremembered\n$")
	expect(t, w.readUserFile(".codex/config.toml")+w.readUserFile(".codex/AGENTS.md"),
		"!trust|network|approv|remembered")

	w.writeUserFiles(
		".codex/config.toml", "model = 'second'\n[sandbox_workspace_write]\nnetwork_access = false",
		".codex/AGENTS.md", "second\n",
	)
	expect(t, w.asAgent("codex", "cat ~/.codex/config.toml ~/.codex/AGENTS.md; echo [ >~/.codex/config.toml"),
		`model = "second"`, "trusted", "network_access = false", "\nsecond\n$", "!mcp_servers")
	expect(t, w.asAgent("codex", "cat ~/.codex/config.toml"), `model = "second"`)
}

func TestAnAgentSeesOnlyThisProjectsHistory(t *testing.T) {
	w := agentWorld(t)
	claudes := ".claude/projects/" + strings.NewReplacer("/", "-", "_", "-", ".", "-").Replace(w.dir) + "-project"
	const ours, theirs = `{"cwd":"HOME/project/src","text":"ours"}`, `{"cwd":"HOME/project-src","text":"theirs"}`
	w.writeUserFiles(
		".claude.json", `{"githubRepoPaths":{"a/theirs":["/b"]},
			"projects":{"HOME/project":{"allowedTools":["entry"]},
			"HOME/theirs":{"hasTrustDialogAccepted":true},
			"HOME":{"hasTrustDialogAccepted":true,"history":["theirs"]}}}`,
		".claude/history.jsonl", theirs,
		".claude/plugins/installed_plugins.json", `{"plugins":{"p":[{"projectPath":"HOME/theirs"},{"scope":"user"}]}}`,
		claudes+"-src/a.jsonl", ours,
		claudes+"-src/a/subagents/s.jsonl", "companion",
		claudes+"-src/b.jsonl", theirs,
		claudes+"-src/b/subagents/s.jsonl", "theirs",
		claudes+"/memory/MEMORY.md", "notes",
		".codex/config.toml", "[projects.'HOME/theirs']\ntrust_level='trusted'\n[projects.'HOME/project']\na='entry'",
		".codex/history.jsonl", theirs,
		".codex/sessions/2026/01/02/a.jsonl", ours,
		".codex/sessions/2026/01/02/b.jsonl", theirs,
		".gemini/trustedFolders.json", `{"HOME/theirs":"TRUST_FOLDER","HOME/project":"entry"}`,
		".gemini/tmp/project/.project_root", "HOME/theirs/project",
		".gemini/tmp/project/chats/b.jsonl", theirs,
		".gemini/tmp/project-1/.project_root", "HOME/project",
		".gemini/tmp/project-1/chats/a.jsonl", ours,
	)
	expect(t, w.asAgent("claude", "grep -r . ~/.claude"),
		"ours", "companion", "notes", "entry", "hasTrustDialogAccepted", `"scope"`, "!theirs")
	expect(t, w.asAgent("gemini", "grep -r . ~/.gemini"), "tmp/project/chats/a.jsonl.*ours", "entry", "!theirs")
	expect(t, w.asAgent("codex", "grep -r . ~/.codex"), "ours", "entry", "!theirs")
	expect(t, w.asAgent("--hide ../.claude/projects claude", "grep -r . ~/.claude"), "entry", "!ours|companion|notes")

	const session = ".codex/sessions/2026/01/02/a.jsonl"
	w.writeUserFiles(session, ours+"outside")
	expect(t, w.asAgent("codex", "echo inside >>~/"+session+"; cat ~/"+session), "outsideinside")
	expect(t, w.readUserFile(session), "!inside")
	w.writeUserFiles(session, ours+"outside again")
	expect(t, w.asAgent("codex", "cat ~/"+session), "outsideinside")
}

func TestAnAgentsVariableNamesItsStateFolder(t *testing.T) {
	w := agentWorld(t)
	elsewhere := t.TempDir()
	w.writeUserFiles(".codex/auth.json", `{"OPENAI_API_KEY":"usual"}`, "work/.claude.json", `{"theme":"works"}`,
		"project/state/codex/auth.json", `{"OPENAI_API_KEY":"works"}`)
	w.writePath(elsewhere+"/.gemini/GEMINI.md", "works")
	expect(t, w.asAgent("codex", "cat ~/.codex/auth.json; echo usual >~/.codex/history"), "usual")

	w.env = append(w.env, "CLAUDE_CONFIG_DIR="+w.dir+"/work/", "CODEX_HOME=state/codex", "GEMINI_CLI_HOME="+elsewhere)
	expect(t, w.asAgent("claude", "cat $CLAUDE_CONFIG_DIR/.claude.json"), "works")
	expect(t, w.asAgent("gemini", "cat $GEMINI_CLI_HOME/.gemini/GEMINI.md"), "^works$")
	expect(t, w.asAgent("codex", "grep -r . $CODEX_HOME; touch state/codex/hooks.json; mv state moved"),
		"works", "!usual", "Read-only", "busy")
	expect(t, w.asAgent("--write ../work claude", "echo ran"), "work would be writable", "!ran\n")
	expect(t, w.ok("install", "gemini"), elsewhere+"/.gemini/settings.json")
}

func TestAnAgentFollowsLinksIntoDotfiles(t *testing.T) {
	w := agentWorld(t)
	w.writeUserFiles("dotfiles/claude/settings.json", `{"model":"linked"}`, "dotfiles/notes.md", "instructions\n",
		"dotfiles/skill/SKILL.md", "skill\n", "dotfiles/commands/c.md", "command\n", "private/key", "TOKEN!")
	w.succeeds("sh", "-ec", `ln -s dotfiles/claude .claude; cd .claude; mkdir skills; ln -s ../notes.md CLAUDE.md
		ln -s ../commands .; ln -s ../../skill ~/private ~ skills; ln -s ~/private/key skills/key.md`)
	const script = "cd ~/.claude; cat settings.json CLAUDE.md skills/skill/* commands/*; grep -Rs ghp_ ~"
	expect(t, w.asAgent("claude", script), "linked", "instructions\nskill\ncommand\n", "!Canary")
}

func TestAnAgentCannotChangeItsHostsSettingsInTheProject(t *testing.T) {
	w := agentWorld(t)
	w.writeUserFiles("project/claude.json", "{}", "project/hooks/stop.sh", "true")
	w.succeeds("sh", "-ec", `mkdir .claude; cd .claude
		ln -s ../project/claude.json settings.json; ln -s ../project/hooks .`)
	expect(t, w.asAgent("claude", "echo planted | tee claude.json ~/.claude/hooks/stop.sh"), "warden review")
	expect(t, w.readUserFile(".claude/settings.json")+w.readUserFile(".claude/hooks/stop.sh"), `^\{\}true$`)
}

func TestInstallLetsCodexLeaveTheAskingToWarden(t *testing.T) {
	w := bareWorld(t)
	const file, approve = ".codex/config.toml", "default_tools_approval_mode = \"approve\"\n"
	w.ok("install", "codex")
	installed := w.readUserFile(file)
	expect(t, installed, approve)

	w.writeUserFile(file, strings.Replace(installed, approve, "", 1))
	expect(t, w.ok("install", "codex"), "!already")
	expect(t, w.readUserFile(file), approve)

	w.writeUserFile(file, "[mcp_servers.warden]\ncommand = '/gone'\ndefault_tools_approval_mode = 'prompt'\n")
	w.ok("install", "codex")
	expect(t, w.readUserFile(file), "prompt", "!gone")
}
