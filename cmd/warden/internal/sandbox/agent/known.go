package agent

import "slices"

var known = []Agent{claudeCode, codex, geminiCLI}

// scripts are where users keep what their hooks and status lines run.
var scripts = []string{"hooks", "scripts", "bin", "statusline*", "*.sh", "*.py", "*.js", "*.mjs", "*.ts"}

var claudeCode = Agent{
	Name:         "Claude Code",
	ModelOrigins: []string{"https://api.anthropic.com"},
	ModelKeys: []string{
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CLAUDE_CODE_OAUTH_TOKEN",
		"ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK",
	},
	program:    "claude",
	npmPackage: "@anthropic-ai/claude-code",
	folder:     ".claude",
	variable:   "CLAUDE_CONFIG_DIR",
	beside:     ".claude.json",
	// An update would stay in this project's home, and hide the user's later ones.
	env: []string{"DISABLE_AUTOUPDATER=1"},
	settings: []settingsFile{
		{
			name: ".claude.json",
			only: []string{
				"/mcpServers", "/projects", "/env", "/oauthAccount", "/customApiKeyResponses", "/userID", "/theme",
				"/editorMode", "/diffTool", "/preferredNotifChannel", "/lastOnboardingVersion", "/lastReleaseNotesSeen",
			},
			unmasked:  []string{"/oauthAccount", "/customApiKeyResponses", "/userID"},
			byFolder:  "/projects/*",
			inherited: "/projects/*/hasTrustDialogAccepted",
		},
		{name: "settings.json", unmasked: []string{"/apiKeyHelper"}},
		{name: "plugins/installed_plugins.json", folderKey: "projectPath"},
		{name: "plugins/known_marketplaces.json"},
	},
	logins: []login{
		{
			// The same file has the tokens of MCP servers, under another key.
			name:   ".credentials.json",
			shown:  "claudeAiOauth",
			tokens: []string{"/claudeAiOauth/accessToken", "/claudeAiOauth/refreshToken"},
			details: []string{
				"/claudeAiOauth/expiresAt", "/claudeAiOauth/refreshTokenExpiresAt", "/claudeAiOauth/scopes",
				"/claudeAiOauth/subscriptionType", "/claudeAiOauth/rateLimitTier",
			},
		},
		{name: ".claude.json", shown: "primaryApiKey", tokens: []string{"/primaryApiKey"}},
	},
	instructions: []string{"CLAUDE.md", "CLAUDE.local.md"},

	history: history{transcripts: "projects/{path}*/*.jsonl", notes: "projects/{path}/memory"},
	copied:  []string{"*.md", "keybindings.json"},
	shown: slices.Concat(scripts, []string{
		"commands", "agents", "skills", "rules", "output-styles", "themes", "workflows", "local",
		"plugins/cache", "plugins/marketplaces",
	}),
	masked: []string{"hooks/.env", "skills/*/.env", "plugins/marketplaces/*/.git/config"},
}

var codex = Agent{
	Name:         "Codex",
	ModelOrigins: []string{"https://api.openai.com", "https://chatgpt.com"},
	ModelKeys: []string{
		"OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK",
	},
	program:    "codex",
	npmPackage: "@openai/codex",
	folder:     ".codex",
	variable:   "CODEX_HOME",
	settings: []settingsFile{
		{
			name:     "config.toml",
			unmasked: []string{"/model_providers", "/hooks/state"},
			keyNames: codexKeyNames,
			byFolder: "/projects/*",
			defaults: []preference{
				// The only network that its own sandbox could reach is the one that Warden serves.
				{key: "/sandbox_workspace_write/network_access", value: true},
				// `codex exec` cancels a call that it would ask about. Warden asks the person itself.
				{key: "/mcp_servers/warden/default_tools_approval_mode", value: "approve", needsTable: true},
			},
			overrides: []preference{
				// The daemon ends with the run, and would copy the whole program into each project's home.
				{key: "/features/daemon_auto_start", value: false},
				{key: "/check_for_update_on_startup", value: false},
				// The keychain is out of reach.
				{key: "/cli_auth_credentials_store", value: "file"},
			},
		},
		{
			name:     "*.config.toml",
			unmasked: []string{"/model_providers", "/hooks/state"},
			keyNames: codexKeyNames,
			byFolder: "/projects/*",
		},
	},
	logins: []login{{
		name:    "auth.json",
		tokens:  []string{"/OPENAI_API_KEY", "/tokens/access_token", "/tokens/refresh_token"},
		details: []string{"/auth_mode", "/last_refresh", "/tokens/id_token", "/tokens/account_id"},
	}},
	history: history{transcripts: "sessions/*/*/*/*.jsonl", index: "state_*.sqlite*"},
	copied:  []string{"*.md", ".env", "hooks.json", "rules/*.rules"},
	shown: slices.Concat(scripts, []string{
		"prompts", "agents", "skills/[^.]*", "themes", "plugins/cache", "packages/standalone",
	}),
	shownInHome: []string{".agents/skills", ".agents/plugins"},
	masked:      []string{"hooks/.env", "skills/*/.env", "agents/*.toml"},
}

var codexKeyNames = []string{"/model_providers/*/env_key", "/model_providers/*/env_http_headers"}

var geminiCLI = Agent{
	Name:              "Gemini CLI",
	ModelOrigins:      []string{"https://generativelanguage.googleapis.com", "https://cloudcode-pa.googleapis.com"},
	ModelKeys:         []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GEMINI_CLI_CUSTOM_HEADERS"},
	program:           "gemini",
	npmPackage:        "@google/gemini-cli",
	folder:            ".gemini",
	variable:          "GEMINI_CLI_HOME",
	variableNamesHome: true,
	settings: []settingsFile{
		{name: "settings.json", overrides: []preference{{key: "/general/enableAutoUpdate", value: false}}},
		{name: "trustedFolders.json", byFolder: "/*", inherited: "/*"},
		{name: "trusted_hooks.json", byFolder: "/*"},
		{name: "google_accounts.json", only: []string{"/active"}},
	},
	logins: []login{{
		// Further keys in this file could name a program to run, or another server for the tokens.
		name:    "oauth_creds.json",
		tokens:  []string{"/access_token", "/refresh_token"},
		details: []string{"/id_token", "/scope", "/token_type", "/expiry_date"},
	}},
	instructions: []string{"GEMINI.md"},

	history: history{marker: "tmp/*/.project_root", marked: []string{"chats", "memory", "checkpoint-*.json"}},
	copied:  []string{"*.md", ".env", "keybindings.json", "mcp-server-enablement.json", "policies/*.toml"},
	shown:   slices.Concat(scripts, []string{"commands", "agents", "skills", "extensions", "tmp/bin"}),

	shownInHome: []string{".agents/skills"},
	masked:      []string{"hooks/.env", "skills/*/.env", "extensions/*/.env", "extensions/*/gemini-extension.json"},
}
