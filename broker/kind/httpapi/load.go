package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const defaultDownloadBytes = 10 << 20

// Rules is an HTTP preset in one environment, checked and compiled.
type Rules struct {
	spec

	// These are from the shared keys.
	name     string
	approval preset.Approval
	always   []preset.Always
	// idleSeconds is how long nothing may move in a program's request, or 0 for the default.
	idleSeconds int

	base *url.URL
	// tokenURL is nil unless the scheme is OAuth2.
	tokenURL *url.URL
	scheme   Scheme
	secrets  []string
	targets  []preset.Target
	about    kind.About
	// downloads holds origins, and suffixes that start with ".".
	downloads []string
	denied    []preset.Pattern
	public    []preset.Pattern
	hiders    []hider
	git       gitRules
	// rules holds the [[rule]] entries, the [[allow]] entries, and then the allow-list.
	rules []rule
}

func load(shared *preset.Preset, decode func(into any) error) (kind.Rules, error) {
	p := &Rules{name: shared.Name, approval: shared.Approval, always: shared.Always, idleSeconds: shared.Timeout}
	if err := decode(&p.spec); err != nil {
		return nil, err
	}
	if err := p.spendOnPatterns(shared.PatternBudget()); err != nil {
		return nil, err
	}
	if p.Scope != "" {
		scope, err := cleanScope(p.Scope, p.BaseURL)
		if err != nil {
			return nil, err
		}
		p.Scope = scope
	}
	baseURL, isOverridden := shared.Override["base_url"]
	if isOverridden {
		p.BaseURL = baseURL
		p.ServiceOrigins = nil // Those are another service's.
	}
	for _, step := range []func() error{
		p.loadService, p.loadAuth, p.loadFixedHeaders, p.loadReplyKeys, p.loadGraphQL, p.loadAllowList,
		p.loadHeaders, p.loadRules, p.loadAlways, p.loadDownloadHosts, p.loadTokenEnv, p.loadServerEnv,
		p.loadGraphQLSentences, p.loadScope, p.loadPublicPaths, p.loadGit, p.loadHide,
		p.loadRulesWithin,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if isOverridden {
		shared.Override["base_url"] = p.BaseURL
	}
	p.targets = p.findTargets()
	p.about = p.describe()
	return p, nil
}

func (p *Rules) spendOnPatterns(budget preset.PatternBudget) error {
	if err := budget.Spend(p.AllowedPaths...); err != nil {
		return preset.AtKey("allowed_paths", err)
	}
	if err := budget.Spend(p.DeniedPaths...); err != nil {
		return preset.AtKey("denied_paths", err)
	}
	if err := budget.Spend(p.PublicPaths...); err != nil {
		return preset.AtKey("public_paths", err)
	}
	if err := budget.Spend(p.PushRefs...); err != nil {
		return preset.AtKey("push_refs", err)
	}
	for i, entry := range p.Hide {
		if err := budget.Spend(entry.Path); err != nil {
			return &tomlfile.KeyError{Key: "hide.path", Index: i, Err: err}
		}
	}
	for i, rule := range p.Rules {
		if err := budget.Spend(rule.Path); err != nil {
			return &tomlfile.KeyError{Key: "rule.path", Index: i, Err: err}
		}
		for _, source := range rule.Query {
			if err := budget.Spend(source); err != nil {
				return &tomlfile.KeyError{Key: "rule.query", Index: i, Err: err}
			}
		}
	}
	return nil
}

func (p *Rules) loadService() (err error) {
	if p.base, err = parseBase(p.BaseURL); err != nil {
		return preset.AtKey("base_url", err)
	}
	p.BaseURL = p.base.String()
	for i, raw := range p.ServiceOrigins {
		u, err := parseBase(raw)
		if err != nil {
			return preset.AtKey("service_origins", err)
		}
		p.ServiceOrigins[i] = origin(u)
	}
	return nil
}

func (p *Rules) loadReplyKeys() error {
	preset.TrimAll(p.HiddenFields)
	preset.TrimAll(p.ResponseFields)
	if p.ResponseFields != nil && (len(p.ResponseFields) == 0 || slices.Contains(p.ResponseFields, "")) {
		return tomlfile.Errorf("response_fields",
			"name each field to keep, such as owner.login, or leave the key out to keep all")
	}
	return preset.CheckRange("max_download_bytes", p.MaxDownloadBytes, 1<<30)
}

func (p *Rules) loadAllowList() (err error) {
	preset.TrimAll(p.DeniedQuery)
	if p.AllowedMethods, err = cleanMethods(p.AllowedMethods); err != nil {
		return preset.AtKey("allowed_methods", err)
	}
	if p.AllowedPaths != nil && p.isOpen() {
		return preset.AtKey("allowed_paths",
			errors.New("the list is empty; name a path, or leave the key out to allow every path"))
	}
	if p.isOpen() && p.approval.SkipsAsking() {
		return tomlfile.Errorf("approval",
			"%s needs allowed_paths; without them every path is allowed, and each call must ask", p.approval)
	}
	p.denied, err = compilePaths(preset.TrimAll(p.DeniedPaths))
	return preset.AtKey("denied_paths", err)
}

// isOpen reports whether the preset names no paths, and so admits them all.
func (p *Rules) isOpen() bool {
	return len(p.AllowedPaths) == 0 && len(p.Rules) == 0 && p.GraphQLPath == ""
}

func (p *Rules) findTargets() []preset.Target {
	targets := []preset.Target{targetOf(p.base)}
	if p.tokenURL != nil {
		targets = append(targets, targetOf(p.tokenURL))
	}
	for _, name := range p.ServiceOrigins {
		targets = append(targets, preset.Target{Name: name, Related: true})
	}
	return targets
}

func targetOf(u *url.URL) preset.Target {
	return preset.Target{Name: origin(u), Address: net.JoinHostPort(u.Hostname(), portOf(u))}
}

func (p *Rules) describe() kind.About {
	about := kind.About{
		Address: p.BaseURL, Scope: p.Scope, Secrets: p.secrets, Login: cmp.Or(p.AuthUser, p.OAuthClientID),
		Variables: p.tokenVariables(), ServerVariables: p.serverVariables(), Writes: p.writes(),
		Notes: slices.Concat(p.describeRulesWithin(), p.describeDeniedGraphQL(), p.describeScope()),
	}
	for _, rule := range p.Rules {
		if rule.Approval != "" {
			about.OwnApprovals = append(about.OwnApprovals, rule.Approval)
		}
	}
	for _, entry := range p.Allowed {
		about.OwnApprovals = append(about.OwnApprovals, entry.Approval)
	}
	if unasked := p.describeUnasked(); len(unasked) > 0 {
		about.OwnApprovals = append(about.OwnApprovals, preset.Auto)
		about.Notes = append(about.Notes, unasked...)
	}
	if p.isOpen() {
		about.Warning = fmt.Sprintf(
			"allows every path under %s, since it has no allowed_paths; each call asks", p.BaseURL)
	}
	return about
}

// writes reports whether the preset admits any call that is not a read.
func (p *Rules) writes() bool {
	isWrite := func(method string) bool { return !isRead(method) && !p.isBeyondMethods(method) }
	if len(p.GraphQLMutations) > 0 && isWrite("POST") {
		return true
	}
	return slices.ContainsFunc(p.rules, func(r rule) bool {
		if r.entry > 0 {
			return !r.read && !isRead(r.methods[0])
		}
		return !r.approval.Denies() && !r.read && !r.graphQL && slices.ContainsFunc(r.methods, isWrite)
	})
}

// describeUnasked tells a person of the keys by which a program's reads go unasked, whatever the approval is.
func (p *Rules) describeUnasked() []string {
	var notes []string
	if p.AutoBeforePush {
		notes = append(notes,
			"So that a push is one question, a program may list refs and LFS locks unasked (auto_before_push).")
	}
	if len(p.PublicPaths) > 0 {
		notes = append(notes, "A program may read its public_paths unasked, with no credential.")
	}
	return notes
}

// Spec implements kind.Rules.
func (p *Rules) Spec() any { return &p.spec }

// Targets implements kind.Rules. The first is the API's own origin.
func (p *Rules) Targets() []preset.Target { return p.targets }

// About implements kind.Rules.
func (p *Rules) About() kind.About { return p.about }

// Origin returns the scheme, host and port of the preset's API.
func (p *Rules) Origin() string { return origin(p.base) }

func (p *Rules) downloadLimit() int64 { return int64(cmp.Or(p.MaxDownloadBytes, defaultDownloadBytes)) }
