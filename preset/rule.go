package preset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/preset/tomlfile"
)

// A rule is a compiled [[rule]], or one entry of allowed_paths.
type rule struct {
	number   int // from 1; 0 for the allow-list
	methods  []string
	path     pattern
	query    map[string]pattern // nil allows any query
	approval Approval
	read     bool
	graphQL  bool
}

const everyPath = "/.*"

func (p *Preset) loadRules() error {
	for i := range p.Rules {
		compiled, fault := p.Rules[i].compile(p.Approval)
		if fault != nil {
			fault.Index = i
			return fault
		}
		compiled.number = i + 1
		p.rules = append(p.rules, compiled)
	}
	if err := p.loadAlways(); err != nil {
		return err
	}
	sources := trimmed(p.AllowedPaths)
	if p.Open() {
		sources = []string{everyPath}
	}
	paths, err := compilePaths(sources)
	for _, path := range paths {
		p.rules = append(p.rules, rule{methods: p.AllowedMethods, path: path, approval: p.Approval})
	}
	if p.GraphQLPath != "" {
		p.rules = append(p.rules, rule{methods: []string{"GET", "POST"}, path: pattern{source: p.GraphQLPath}, approval: p.Approval, graphQL: true})
	}
	return at("allowed_paths", err)
}

func (r *Rule) compile(inherited Approval) (rule, *tomlfile.KeyError) {
	fail := func(key string, err error) (rule, *tomlfile.KeyError) {
		return rule{}, &tomlfile.KeyError{Key: "rule." + key, Err: err}
	}
	var err error
	if r.Methods, err = cleanMethods(r.Methods); err != nil {
		return fail("methods", err)
	}
	if r.Approval != "" {
		if r.Approval, err = ParseApproval(string(r.Approval)); err != nil {
			return fail("approval", err)
		}
	}
	compiled := rule{methods: r.Methods, approval: cmp.Or(r.Approval, inherited), read: r.Read}
	r.Path = strings.TrimSpace(r.Path)
	if compiled.path, err = compilePath(r.Path); err != nil {
		return fail("path", err)
	}
	if r.Query == nil {
		return compiled, nil
	}
	if r.Approval == Deny {
		return fail("query", errors.New("a rule that denies does so for every query; remove this key"))
	}
	compiled.query = map[string]pattern{}
	for key, source := range r.Query {
		if compiled.query[key], err = compile(source); err != nil {
			return fail("query", err)
		}
	}
	return compiled, nil
}

func (r *rule) String() string {
	if r.graphQL {
		return "graphql_path " + r.path.source
	}
	if r.number == 0 {
		return "allowed_paths entry " + r.path.source
	}
	return fmt.Sprintf("rule %d (%s %s)", r.number, strings.Join(r.methods, ","), r.path.source)
}

func (r *rule) allowsQuery(query []Field) bool {
	return r.query == nil || !slices.ContainsFunc(query, func(f Field) bool {
		values, known := r.query[f.Name]
		return !known || !values.matches(f.Value)
	})
}

// decide finds the first rule that admits g under method, and what approval it needs.
//
// A rule that g only just misses (by its query, letter case or a trailing
// slash) still sets the least approval. Otherwise a respelt request could slip
// past a strict rule to a lenient one further down.
func (p *Preset) decide(g *Grant, method string) (*rule, Approval, *Refusal) {
	for _, denied := range p.denied {
		if denied.resembles(g.path) {
			return nil, Deny, PathNotAllowed.Refuse("preset %s denies %s (denied_paths entry %s)", p.Name, g.path, denied.source)
		}
	}
	least := Auto
	var wrongQuery *rule
	for i := range p.rules {
		r := &p.rules[i]
		if r.number == 0 && wrongQuery != nil {
			break
		}
		ownMethod := slices.Contains(r.methods, method)
		fitsQuery := r.allowsQuery(g.query)
		if ownMethod && fitsQuery && r.path.matches(g.path) {
			return r, stricter(least, r.approval), nil
		}
		runsAsGET := method == "HEAD" && slices.Contains(r.methods, "GET")
		restricts := !fitsQuery || stricter(least, r.approval) != least
		if r.number > 0 && restricts && (ownMethod || runsAsGET) && r.path.resembles(g.path) {
			if least = stricter(least, r.approval); !fitsQuery {
				wrongQuery = cmp.Or(wrongQuery, r)
			}
		}
	}
	if wrongQuery != nil {
		return nil, Deny, QueryNotAllowed.Refuse("%s of preset %s allows %s", wrongQuery, p.Name, wrongQuery.describeQuery())
	}
	return nil, Deny, p.explainMiss(g)
}

func (r *rule) describeQuery() string {
	var pairs []string
	for key, values := range r.query {
		pairs = append(pairs, key+"="+values.source)
	}
	if slices.Sort(pairs); len(pairs) == 0 {
		return "no query"
	}
	return "only this query: " + strings.Join(pairs, ", ")
}

// explainMiss tells the agent what it could have asked for.
func (p *Preset) explainMiss(g *Grant) *Refusal {
	var paths, methodsHere, methodsAnywhere []string
	for _, r := range p.rules {
		if r.approval == Deny {
			continue
		}
		methodsAnywhere = append(methodsAnywhere, r.methods...)
		if slices.Contains(r.methods, g.method) {
			paths = append(paths, r.path.source)
		}
		if r.path.matches(g.path) {
			methodsHere = append(methodsHere, r.methods...)
		}
	}
	switch {
	case len(methodsHere) > 0:
		return MethodNotAllowed.Refuse("preset %s does not allow %s on %s; it allows %s", p.Name, g.method, g.path, brief(methodsHere))
	case len(paths) == 0:
		return MethodNotAllowed.Refuse("preset %s does not allow %s; it allows %s", p.Name, g.method, brief(methodsAnywhere))
	default:
		return PathNotAllowed.Refuse("preset %s does not allow %s; for %s it allows %s", p.Name, g.path, g.method, brief(paths))
	}
}

func brief(items []string) string {
	const most = 20
	switch items = slices.Compact(slices.Sorted(slices.Values(items))); {
	case len(items) == 0:
		return "nothing"
	case len(items) > most:
		return fmt.Sprintf("%s and %d more (see list_presets)", strings.Join(items[:most], ", "), len(items)-most)
	default:
		return strings.Join(items, ", ")
	}
}
