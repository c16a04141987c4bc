package ssh

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/gitpush"
	"github.com/warden/warden/broker/kind/ssh/internal/files"
	"github.com/warden/warden/broker/kind/ssh/internal/remotefs"
	"github.com/warden/warden/preset"
)

const defaultDownloadBytes = 10 << 20

// Rules is an SSH preset in one environment, checked and compiled.
type Rules struct {
	spec

	// These are from the shared keys.
	name     string
	approval preset.Approval
	// idleSeconds is how long nothing may move in a program's request, or 0 for the default.
	idleSeconds int

	// route is the jump hosts in order, and then the server.
	route []*hop
	// allowed, reads and files are allowed_commands, read_commands and sftp_allowed_paths.
	allowed, reads []preset.Pattern
	files          remotefs.Allowed
	named          []*namedCommand
	pushRefs       gitpush.Refs
}

func load(shared *preset.Preset, decode func(into any) error) (kind.Rules, error) {
	p := &Rules{name: shared.Name, approval: shared.Approval, idleSeconds: shared.Timeout}
	if err := decode(&p.spec); err != nil {
		return nil, err
	}
	// A scope may be a URL on the file's own host, whatever the environment.
	if err := p.loadGit(); err != nil {
		return nil, err
	}
	if host, isOverridden := shared.Override["host"]; isOverridden {
		p.Host = host
		p.Alias = "" // That is another server's.
	}
	budget := shared.PatternBudget()
	for _, step := range []func() error{
		p.loadRoute, p.loadHostKeys, p.Clean,
		func() error { return p.loadLists(&budget) },
		func() error { return p.loadNamedCommands(&budget) },
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return p, preset.CheckRange("max_download_bytes", p.MaxDownloadBytes, 1<<30)
}

func (p *Rules) loadLists(budget *preset.PatternBudget) (err error) {
	if p.allowed, err = compileAll(budget, p.AllowedCommands); err != nil {
		return preset.AtKey("allowed_commands", err)
	}
	if p.reads, err = compileAll(budget, p.ReadCommands); err != nil {
		return preset.AtKey("read_commands", err)
	}
	paths, err := compileAll(budget, p.SFTPAllowedPaths)
	if err == nil {
		p.files, err = remotefs.Allow(paths)
	}
	return preset.AtKey("sftp_allowed_paths", err)
}

// compileAll also trims sources in place.
func compileAll(budget *preset.PatternBudget, sources []string) ([]preset.Pattern, error) {
	if err := budget.Spend(sources...); err != nil {
		return nil, err
	}
	var patterns []preset.Pattern
	for _, source := range preset.TrimAll(sources) {
		pattern, err := preset.Compile(source)
		if err != nil {
			return nil, err
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// firstMatch returns the first of patterns that matches text.
func firstMatch(patterns []preset.Pattern, text string) (match preset.Pattern, found bool) {
	i := slices.IndexFunc(patterns, func(p preset.Pattern) bool { return p.Matches(text) })
	if i < 0 {
		return match, false
	}
	return patterns[i], true
}

func (p *Rules) server() *hop { return p.route[len(p.route)-1] }

// downloadLimit is the most output that is held for an agent.
func (p *Rules) downloadLimit() int64 { return int64(cmp.Or(p.MaxDownloadBytes, defaultDownloadBytes)) }

// Spec implements kind.Rules.
func (p *Rules) Spec() any { return &p.spec }

// Targets implements kind.Rules. A jump host is offered the credential too.
func (p *Rules) Targets() []preset.Target {
	var targets []preset.Target
	for _, h := range p.route {
		targets = append(targets, h.target())
	}
	return targets
}

// About implements kind.Rules.
func (p *Rules) About() kind.About {
	about := kind.About{Address: p.server().String(), Secrets: p.Secrets(), Login: p.User, Notes: p.notes()}
	for _, command := range p.Commands {
		if command.Approval != "" {
			about.OwnApprovals = append(about.OwnApprovals, command.Approval)
		}
	}
	about.Writes = p.asksForAnyCommand() || len(p.allowed) > 0 || len(p.files) > 0 || p.Git ||
		slices.ContainsFunc(p.Commands, func(c Command) bool { return !c.Read })
	about.OnlyWrites = len(p.reads)+len(p.files) == 0 && !p.Git &&
		!slices.ContainsFunc(p.Commands, func(c Command) bool { return c.Read })
	if len(p.named) == 0 {
		about.UnusedTools = append(about.UnusedTools, runTool.Name)
	}
	if !p.usesExec() {
		about.UnusedTools = append(about.UnusedTools, execTool.Name)
	}
	if len(p.files) == 0 {
		about.UnusedTools = append(about.UnusedTools, files.Tool.Name)
	}
	p.describeFiles(&about)
	p.describeGit(&about)
	return about
}

// summary is what an agent is told about a preset, beside its shared keys.
type summary struct {
	Server           string    `json:"server"`
	Alias            string    `json:"alias,omitempty"`
	Commands         []Command `json:"commands,omitempty"`
	AllowedCommands  []string  `json:"allowed_commands,omitempty"`
	ReadCommands     []string  `json:"read_commands,omitempty"`
	OtherCommands    string    `json:"other_commands,omitempty"`
	SFTPAllowedPaths []string  `json:"sftp_allowed_paths,omitempty"`
	Git              bool      `json:"git,omitzero"`
	gitSummary
}

// Summary implements kind.Rules.
func (p *Rules) Summary() any {
	s := summary{
		Server: strings.TrimPrefix(p.server().String(), "ssh://"), Alias: p.Alias, Commands: p.Commands,
		AllowedCommands: p.AllowedCommands, ReadCommands: p.ReadCommands,
		SFTPAllowedPaths: p.SFTPAllowedPaths, Git: p.Git, gitSummary: p.summariseGit(),
	}
	if p.asksForAnyCommand() {
		s.OtherCommands = "any, and each one asks the user"
	}
	return s
}
