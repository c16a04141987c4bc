//go:build linux

package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/warden/warden/keychain/keychaintest"
)

// A realAgent is the user of an agent that its makers have built. The agent only ever runs in a sandbox that reaches
// nothing but the mock model and the local API.
type realAgent struct {
	*world
	model  *mockModel
	screen screen
}

var viaWarden = object{"preset": "api", "method": "GET", "path": "/by-tool"}

const commit = "git commit --allow-empty -m by-agent"

func newRealAgent(t *testing.T) *realAgent {
	t.Helper()
	keychaintest.Stress(t)
	keychaintest.Need(t, "bwrap", "tmux", "git", "curl", "node")
	dir, err := filepath.Abs("testdata/agents")
	must(t, err)
	// Claude Code's package only picks this one's program, in an install script.
	native, _ := filepath.Glob(dir + "/node_modules/@anthropic-ai/claude-code-linux-*")
	if len(native) == 0 {
		keychaintest.Missing(t, "the agents are not installed: run npm ci --ignore-scripts in "+dir)
	}
	w := newWorld(t)
	w.preset("api", "auto")
	w.env = append(w.env, "SHELL=/bin/bash", "PATH="+native[0]+":"+dir+"/node_modules/.bin:"+os.Getenv("PATH"))
	w.writeUserFile(".gitconfig", "[user]\nname=a\nemail=a@example.com\n")
	w.succeeds("git", "init", "-q", "project")
	return &realAgent{world: w}
}

func (a *realAgent) curl() string { return "curl -sS " + a.api.URL + "/by-shell" }

// runLine is the shell's line that runs an agent. What it fetches whatever its settings say, such as announcements,
// goes to the mock model, which has none.
func (a *realAgent) runLine(command string) string {
	warden := "warden"
	if os.Getuid() == 0 { // Codex cannot make its own sandbox as a root without capabilities.
		warden = "unshare --map-user=1000 --map-group=1000 warden"
	}
	env := "env NO_PROXY=127.0.0.1 HTTPS_PROXY=" + a.model.URL
	return fmt.Sprintf("cd ~/project && %s run --only-presets --allow-host %s -- %s %s",
		warden, a.model.Listener.Addr(), env, command)
}

// start starts an agent on a new screen, which stays when the agent has ended.
func (a *realAgent) start(command string) {
	a.Helper()
	socket, err := os.MkdirTemp(a.dir, "tmux")
	must(a, err)
	a.screen = screen{a.world, socket + "/s"}
	line := a.runLine(command) + "; echo status $?; exec sleep 600"
	a.screen.tmux("-f", os.DevNull, "new-session", "-d", "-x", "120", "-y", "60", "sh", "-c", line)
	group, err := strconv.Atoi(strings.TrimSpace(a.screen.tmux("display-message", "-p", "#{pane_pid}")))
	must(a, err)
	// Gemini CLI outlives its terminal. tmux ends with its last pane.
	a.Cleanup(func() { _ = syscall.Kill(-group, syscall.SIGKILL) })
}

// pressUntil presses key until the screen matches pattern, and returns the screen. An agent drops keys that come
// before it is ready, and is slow to start on a busy machine. With no key, this only waits.
func (a *realAgent) pressUntil(key, pattern string) string {
	a.Helper()
	const tick, ticksForKey, patience = 100 * time.Millisecond, 20, 3 * time.Minute
	wanted := regexp.MustCompile(pattern)
	deadline := time.Now().Add(patience)
	for i := 0; ; i++ {
		text := a.screen.tmux("capture-pane", "-p", "-J")
		if wanted.MatchString(text) {
			return text
		}
		if time.Now().After(deadline) || strings.Contains(text, "\nstatus ") {
			a.Fatalf("the screen does not show %q:\n%s", pattern, strings.TrimSpace(text))
		}
		if key != "" && i%ticksForKey == 3 {
			a.screen.tmux("send-keys", key)
		}
		time.Sleep(tick)
	}
}

func (a *realAgent) await(pattern string) {
	a.Helper()
	a.pressUntil("", pattern)
}

// enter types a line, and sends it. It returns once the screen matches pattern.
func (a *realAgent) enter(line, pattern string) string {
	a.Helper()
	a.screen.tmux("send-keys", "-l", line)
	return a.pressUntil("Enter", pattern)
}

// quit expects that Warden has nothing to say after its opening lines.
func (a *realAgent) quit(line string) {
	a.Helper()
	screen := a.enter(line, `(?m)^status \d+`)
	expect(a, regexp.MustCompile(`.*(Sandbox for|Also hidden).*`).ReplaceAllString(screen, ""), "status 0", "!warden: ")
}

// expectWork checks the first session: the tool, the shell, the commit, and what the model was told.
func (a *realAgent) expectWork(key string) {
	a.Helper()
	turn := a.model.lastTurn()
	for _, want := range []string{key, "ok /by-tool", "ok /by-shell", "my-instructions", "my-skill"} {
		if !strings.Contains(turn, want) {
			_, calls, _ := strings.Cut(turn, "/by-tool")
			a.Fatalf("the model was not sent %q; after the first call, it got:\n%.3000s", want, calls)
		}
	}
	expect(a, a.succeeds("git", "-C", "project", "log", "--oneline"), "by-agent")
	expect(a, a.last().Header.Get("Authorization"), regexp.QuoteMeta(token))
}

// moveSessionsOutside makes the sandbox's sessions the host's, as if the agent had run there, and forgets the rest.
func (a *realAgent) moveSessionsOutside(sessions, to string) {
	a.Helper()
	const script = "mv .local/state/warden/projects/*/agents/*/state/%s %s; rm -r .local/state/warden"
	a.succeeds("sh", "-ec", fmt.Sprintf(script, sessions, to))
}

func (a *realAgent) headless(command string) string {
	a.Helper()
	return a.succeeds("timeout", "300", "sh", "-c", a.runLine(command))
}

const skill = "---\nname: my-skill\ndescription: Does a thing.\n---\nDo it.\n"

func TestRealAgentClaudeCode(t *testing.T) {
	a := newRealAgent(t)
	a.model = startModel(a.world,
		toolCall{"mcp__warden__proxy_http", viaWarden},
		toolCall{"Bash", object{"command": a.curl() + "; " + commit}},
	)
	a.env = append(a.env, "ANTHROPIC_BASE_URL="+a.model.URL, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=1")
	a.writeUserFiles(
		".claude.json", `{"hasCompletedOnboarding":true}`,
		".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"my-login","refreshToken":"my-refresh",
			"expiresAt":32503680000000,"scopes":["user:inference"],"subscriptionType":"max"}}`,
		".claude/settings.json", `{"permissions":{"defaultMode":"default","allow":["mcp__warden","Bash"]}}`,
		".claude/CLAUDE.md", "my-instructions",
		".claude/skills/my-skill/SKILL.md", skill,
	)
	a.ok("install", "claude-code")

	a.start("claude " + question)
	a.await("Trust this folder")
	a.pressUntil("Down", "❯ Yes")
	a.pressUntil("Enter", "answer-1")
	a.quit("/exit")
	a.expectWork("my-login")

	a.ok("install", "claude-code", "--remove") // The host's file changes with each start there.
	a.start("claude --continue " + question)
	a.await("answer-2")
	a.quit("/exit")

	a.moveSessionsOutside("projects", ".claude")
	expect(t, a.headless("claude --continue -p "+question), "answer-3")
}

// chatGPTToken returns an unsigned token with the claims that Codex reads.
func chatGPTToken(expires time.Time) string {
	account := object{"chatgpt_account_id": "account", "chatgpt_user_id": "user", "chatgpt_plan_type": "plus"}
	claims := asJSON(object{"exp": expires.Unix(), "https://api.openai.com/auth": account})
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

func TestRealAgentCodex(t *testing.T) {
	a := newRealAgent(t)
	a.model = startModel(a.world,
		toolCall{"mcp__warden.proxy_http", viaWarden},
		toolCall{"exec_command", object{"cmd": a.curl() + "; touch .git/probe", "yield_time_ms": 30000}},
		// Its own sandbox has .git read-only, so it asks, as it does without Warden.
		toolCall{"exec_command", object{
			"cmd": commit, "yield_time_ms": 30000,
			"sandbox_permissions": "require_escalated", "justification": "Commit?",
		}},
	)
	expired := chatGPTToken(time.Now().Add(-time.Hour))
	fresh := chatGPTToken(time.Now().Add(time.Hour))
	a.model.routes.HandleFunc("POST /refresh", func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(rw, asJSON(object{"id_token": fresh, "access_token": fresh, "refresh_token": "rotated"}))
	})
	a.model.routes.HandleFunc("/backend-api/wham/accounts/check", func(rw http.ResponseWriter, _ *http.Request) {
		account := object{
			"id":                       "account",
			"workspace_backend_origin": "https://" + a.model.Listener.Addr().String(),
			"account_routing_override": "NO_CONSTRAINT",
		}
		fmt.Fprint(rw, asJSON(object{"accounts": []any{account}}))
	})
	// Codex does not want its state in the temporary folder.
	a.env = append(a.env, "TMPDIR=/var/tmp", "CODEX_REFRESH_TOKEN_URL_OVERRIDE="+a.model.URL+"/refresh")
	tokens := object{"id_token": expired, "access_token": expired, "refresh_token": "first", "account_id": "account"}
	a.writeUserFiles(
		".codex/auth.json", asJSON(object{"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}),
		".codex/config.toml", fmt.Sprintf(`model = "mock"
			model_provider = "mock"
			chatgpt_base_url = "%[1]s/backend-api"
			analytics = { enabled = false }
			features = { apps = false, plugins = false }
			[model_providers.mock]
			name = "mock"
			base_url = "%[1]s/v1"
			requires_openai_auth = true
			[mcp_servers.warden]
			command = "warden"
			required = true
			startup_timeout_sec = 120
			`, a.model.URL),
		".codex/AGENTS.md", "my-instructions",
		".codex/skills/my-skill/SKILL.md", skill,
	)
	a.ok("install", "codex")

	a.start("codex " + question)
	a.await("Trust and continue")
	a.pressUntil("Enter", "answer-1")
	a.quit("/quit")
	a.expectWork(fresh)
	expect(t, a.model.lastTurn(), "probe.{0,9}: Read-only file system")
	expect(t, a.readUserFile(".codex/auth.json"), "rotated", fresh)

	// Earlier versions of Warden installed the entry without this line.
	a.succeeds("sed", "-i", "/default_tools_approval_mode/d", ".codex/config.toml")
	a.start("codex resume --last " + question)
	a.await("answer-2")
	a.quit("/quit")

	a.moveSessionsOutside("sessions", ".codex")
	// Codex indexes its sessions once, and this one arrives after that.
	a.succeeds("mv", ".codex/sessions", ".codex/later")
	sent := len(a.requests())
	expect(t, a.headless("codex exec --sandbox workspace-write "+question), "answer-1")
	a.expectSent(sent + 2)
	a.succeeds("sh", "-ec", "mv .codex/later .codex/sessions; touch .codex/sessions/*/*/*/*")
	expect(t, a.headless("codex exec resume --last "+question), "answer-3")
}

func TestRealAgentGeminiCLI(t *testing.T) {
	a := newRealAgent(t)
	a.model = startModel(a.world,
		toolCall{"mcp_warden_proxy_http", viaWarden},
		toolCall{"run_shell_command", object{"command": a.curl() + "; " + commit}},
	)
	a.env = append(a.env, "GOOGLE_GEMINI_BASE_URL="+a.model.URL, "GEMINI_API_KEY=my-key-8f3a9c1d7e")
	a.writeUserFiles(
		".gemini/settings.json", `{"security":{"auth":{"selectedType":"gemini-api-key"}},
			"model":{"name":"gemini-2.5-flash"},"privacy":{"usageStatisticsEnabled":false},
			"general":{"enableAutoUpdateNotification":false}}`,
		".gemini/GEMINI.md", "my-instructions",
		".gemini/skills/my-skill/SKILL.md", skill,
	)
	a.ok("install", "gemini")

	a.start("gemini")
	a.await("Do you trust")
	a.pressUntil("Enter", "(?s)restarting.*Type your message")
	a.await("1 MCP server")
	a.enter(question, "answer-1")
	a.quit("/quit")
	a.expectWork("my-key-8f3a9c1d7e")

	a.start("gemini --resume latest")
	a.await("(?s)answer-1.*Type your message")
	a.enter(question, "answer-2")
	a.quit("/quit")

	a.moveSessionsOutside("tmp", ".gemini")
	expect(t, a.headless("gemini --skip-trust --resume latest -p "+question), "answer-3")
}
