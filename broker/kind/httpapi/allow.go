package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// Allowed is an [[allow]] entry: a rule for one method on one literal path. It comes after every [[rule]], so it can
// get past none, and it has no bearing on any other call.
type Allowed struct {
	Method string `toml:"method" json:"method"`
	// Path is decoded, and is never a pattern.
	Path string `toml:"path" json:"path"`
	// Approval is Prompt when unset, whatever the preset's is.
	Approval preset.Approval `toml:"approval" json:"approval"`
	Read     bool            `toml:"read,omitempty" json:"read,omitzero"`
}

// loadAllowed cleans the [[allow]] entries in place, and adds their rules.
func (p *Rules) loadAllowed() error {
	for i := range p.Allowed {
		entry := &p.Allowed[i]
		if key, err := entry.clean(); err != nil {
			return &tomlfile.KeyError{Key: kind.AllowTable + "." + key, Index: i, Err: err}
		}
		p.rules = append(p.rules, rule{
			entry: i + 1, methods: []string{entry.Method}, path: preset.Exact(entry.Path),
			approval: entry.Approval, read: entry.Read,
		})
	}
	return nil
}

// clean names the key that is at fault.
func (a *Allowed) clean() (key string, err error) {
	methods, err := cleanMethods([]string{a.Method})
	if err != nil {
		return "method", err
	}
	a.Method = methods[0]
	if !strings.HasPrefix(a.Path, "/") {
		return "path", errors.New("must start with a slash")
	}
	if err := checkDecoded(a.Path); err != nil {
		return "path", fmt.Errorf("is matched decoded, and can never match, since it %w", err)
	}
	a.Approval, err = preset.ParseApproval(string(cmp.Or(a.Approval, preset.Prompt)))
	if err != nil || a.Approval != preset.Auto && a.Approval != preset.Prompt {
		return "approval", errors.New("must be auto or prompt; to deny a call, use a [[rule]] or denied_paths")
	}
	return "", nil
}

// allow implements kind.Kind.Allow.
func allow(rules kind.Rules, wish kind.Wish) (kind.Allowance, error) {
	p, _ := rules.(*Rules) // A kind is given only its own rules.
	g, err := p.readWish(wish)
	if err != nil {
		return kind.Allowance{}, err
	}
	entry := Allowed{Method: g.method, Path: g.path, Approval: wish.Approval, Read: wish.Read && !isRead(g.method)}
	allowance := kind.Allowance{Verb: g.method, Object: g.path, Covers: p.describeAllowed(entry)}

	var refusal *preset.Refusal
	g.rule, g.approval, refusal = p.decide(g)
	switch {
	case refusal != nil && refusal.Fix == "":
		return allowance, errors.New(refusal.Reason)
	case refusal == nil && g.approval.Denies():
		return allowance, fmt.Errorf("%s of preset %s denies this", p.strictestOver(g), p.name)
	case refusal == nil:
		g.read = isRead(g.method) || g.rule.read
		allowance.Admitted = &kind.Action{Rule: g.rule.String(), Approval: g.approval, Read: g.read}
		if g.grants(entry) {
			return allowance, nil
		}
		if g.rule.number > 0 {
			return allowance, fmt.Errorf("%s already decides this call; change it with `warden preset edit %s`",
				g.rule, p.name)
		}
		allowance.Replaces = g.rule.entry
	}
	if strict := p.strictestOver(g); strict != nil && entry.Approval == preset.Auto {
		return allowance, fmt.Errorf("a server could take this call for one of %s of preset %s, so it must ask",
			strict, p.name)
	}
	allowance.Entry = entry
	return allowance, nil
}

// readWish reads a wish as the check would read that call.
func (p *Rules) readWish(wish kind.Wish) (*Grant, error) {
	if _, err := cleanMethods([]string{wish.Verb}); err != nil {
		return nil, fmt.Errorf("the method must be one of %s", strings.Join(knownMethods, ", "))
	}
	path, err := p.pathOf(wish.Object)
	if err != nil {
		return nil, err
	}
	g, refusal := p.normalise(&Request{Method: wish.Verb, Path: path})
	if refusal != nil {
		return nil, errors.New(refusal.Reason)
	}
	if g.path == p.GraphQLPath || p.nearGraphQL(g.path) {
		return nil, fmt.Errorf("preset %s takes GraphQL at exactly %s, where graphql_mutations says what may be done",
			p.name, p.GraphQLPath)
	}
	if g.mayBeGraphQL() {
		return nil, fmt.Errorf("that would admit every GraphQL mutation; run `warden preset upgrade %s`, "+
			"or set graphql_path with `warden preset edit %[1]s`", p.name)
	}
	if g.carriesOtherCalls() {
		return nil, fmt.Errorf("a body sent there can carry any other call, past the preset's rules and denials; "+
			"if you mean that, write a rule with `warden preset edit %s`", p.name)
	}
	g.decidedAs = g.method
	return g, nil
}

// pathOf takes a whole URL for its part after the base URL. Its error does not quote the URL, which may hold a token.
func (p *Rules) pathOf(object string) (string, error) {
	if strings.HasPrefix(object, "/") || !strings.Contains(object, "://") {
		return object, nil
	}
	if target, err := url.Parse(object); err == nil {
		if path, isUnder := p.Relative(target); isUnder {
			return path, nil
		}
	}
	return "", fmt.Errorf("that URL %w, %s", kind.ErrElsewhere, p.BaseURL)
}

// grants reports whether g is admitted with all that entry would give it. Only an entry's own rule is ever made
// stricter, since to allow a call must not narrow what the rest of the preset admits.
func (g *Grant) grants(entry Allowed) bool {
	if g.rule.entry > 0 {
		return g.rules.Allowed[g.rule.entry-1] == entry
	}
	isFreeEnough := g.approval == preset.Auto || entry.Approval == preset.Prompt
	return isFreeEnough && (g.read || !entry.Read)
}

// strictestOver returns the [[rule]] that g fits or only just misses, and that lets least through. It returns nil if
// no such rule asks or denies.
func (p *Rules) strictestOver(g *Grant) *rule {
	var strictest *rule
	least := preset.Auto
	for i := range p.rules {
		r := &p.rules[i]
		approval := r.approval.For(g.isReadUnder(r))
		if r.number > 0 && preset.Stricter(least, approval) != least && r.resembles(g.decidedAs, g.path) {
			strictest = r
			least = approval
		}
	}
	return strictest
}

func (p *Rules) describeAllowed(entry Allowed) []string {
	carries := "any query and body"
	if isRead(entry.Method) {
		carries = "any query"
	}
	asks := "Each call asks."
	if entry.Approval == preset.Auto {
		asks = "Nobody is asked."
	}
	const format = "It admits %s on exactly this path under %s, with %s, for every agent and environment."
	sentences := []string{fmt.Sprintf(format, entry.Method, p.BaseURL, carries), asks}
	if strings.HasSuffix(entry.Path, pushPath) && len(p.PushRefs) == 0 {
		sentences = append(sentences, "That is a git push, which can create, overwrite or delete any ref.")
	}
	if p.Scope != "" {
		sentences = append(sentences, "It holds even if the path is outside the preset's scope, "+p.Scope+".")
	}
	return sentences
}
