package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

// A rule is a compiled [[rule]] or [[allow]], one entry of allowed_paths, or graphql_path.
type rule struct {
	// number counts the [[rule]] entries from 1. It is 0 for the others.
	number int
	// entry does the same for the [[allow]] entries.
	entry   int
	methods []string
	path    preset.Pattern
	// query is nil if any query is allowed.
	query    map[string]preset.Pattern
	approval preset.Approval
	read     bool
	noWindow bool
	graphQL  bool
	sentence sentence
	// Under a scope, anyScope marks a rule that it does not narrow, and leftOut one that can admit nothing.
	anyScope, leftOut bool
}

const everyPath = "/.*"

func (p *Rules) loadRules() error {
	for i := range p.Rules {
		compiled, fault := p.Rules[i].compile(p.approval)
		if fault != nil {
			fault.Index = i
			return fault
		}
		compiled.number = i + 1
		p.rules = append(p.rules, compiled)
	}
	if err := p.loadAllowed(); err != nil {
		return err
	}
	sources := preset.TrimAll(p.AllowedPaths)
	if p.isOpen() {
		sources = []string{everyPath}
	}
	paths, err := compilePaths(sources)
	if err != nil {
		return preset.AtKey("allowed_paths", err)
	}
	for _, path := range paths {
		p.rules = append(p.rules, rule{methods: p.AllowedMethods, path: path, approval: p.approval})
	}
	if p.GraphQLPath != "" {
		p.rules = append(p.rules, rule{
			methods: []string{"GET", "POST"}, path: preset.Exact(p.GraphQLPath), approval: p.approval, graphQL: true,
		})
	}
	return nil
}

// compile also cleans r in place.
func (r *Rule) compile(inherited preset.Approval) (rule, *tomlfile.KeyError) {
	fail := func(key string, err error) (rule, *tomlfile.KeyError) {
		return rule{}, &tomlfile.KeyError{Key: "rule." + key, Err: err}
	}
	var err error
	if r.Methods, err = cleanMethods(r.Methods); err != nil {
		return fail("methods", err)
	}
	if r.Approval != "" {
		if r.Approval, err = preset.ParseApproval(string(r.Approval)); err != nil {
			return fail("approval", err)
		}
	}
	compiled := rule{methods: r.Methods, approval: cmp.Or(r.Approval, inherited), read: r.Read, noWindow: r.NoWindow}
	r.Path = strings.TrimSpace(r.Path)
	if compiled.path, err = compilePath(r.Path); err != nil {
		return fail("path", err)
	}
	r.Sentence = strings.TrimSpace(r.Sentence)
	if compiled.sentence, err = parseSentence(r.Sentence, compiled.path.CertainGroups()); err != nil {
		return fail("sentence", err)
	}
	if r.Query == nil {
		return compiled, nil
	}
	if r.Approval == preset.Deny {
		return fail("query", errors.New("a rule that denies does so for every query; remove this key"))
	}
	compiled.query = map[string]preset.Pattern{}
	for key, source := range r.Query {
		if compiled.query[key], err = preset.Compile(source); err != nil {
			return fail("query", err)
		}
	}
	return compiled, nil
}

// String names the rule for a person and the log.
func (r *rule) String() string {
	if r.graphQL {
		return "graphql_path " + r.path.String()
	}
	if r.entry > 0 {
		return fmt.Sprintf("allow entry %d (%s %s)", r.entry, r.methods[0], r.path.String())
	}
	if r.number == 0 {
		return "allowed_paths entry " + r.path.String()
	}
	return fmt.Sprintf("rule %d (%s %s)", r.number, strings.Join(r.methods, ","), r.path.String())
}

func (r *rule) allowsQuery(query []Field) bool {
	return r.query == nil || !slices.ContainsFunc(query, func(f Field) bool {
		values, known := r.query[f.Name]
		if !known {
			values, known = r.query[subscripts().ReplaceAllString(f.Name, "[*]")]
		}
		return !known || !values.Matches(f.Value)
	})
}

// subscripts end a key such as "created[gte]" or "expand[0]". In a rule's query, "[*]" stands for any of them.
var subscripts = preset.LazyRegexp(`(\[\w*\])+$`)

// decide finds the first rule that admits g, and what approval it needs.
//
// A rule that g only just misses (by its query, letter case, a trailing slash or a segment) still sets the least
// approval. Otherwise a respelt request could slip past a strict rule to a lenient one further down.
func (p *Rules) decide(g *Grant) (*rule, preset.Approval, *preset.Refusal) {
	if refusal := p.checkDeniedPaths(g.path); refusal != nil {
		return nil, preset.Deny, refusal
	}
	beyond := p.checkRulesWithin(g)
	least := preset.Auto
	// wrongQuery is the first rule that g misses by its query. After that, only a later [[rule]] can admit g.
	var wrongQuery *rule
	// outside is the first rule that g fits, but not within the scope.
	var outside *rule
	for i := range p.rules {
		r := &p.rules[i]
		if r.number == 0 && wrongQuery != nil {
			break
		}
		fitsQuery := r.allowsQuery(g.query)
		stricter := preset.Stricter(least, r.approval.For(g.isReadUnder(r)))
		applies := beyond == nil || r.entry > 0 || r.approval.Denies()
		if applies && slices.Contains(r.methods, g.decidedAs) && fitsQuery && g.fits(r.path) {
			// A call that a [[rule]] would have decided is never handed to a later one, which may be more lenient.
			mayDecide := outside == nil || outside.number == 0 || r.entry > 0
			if mayDecide && g.isInScope(r) {
				return r, stricter, nil
			}
			outside = cmp.Or(outside, r)
		}
		restricts := !fitsQuery || stricter != least
		if r.number == 0 || !restricts || !r.resembles(g.decidedAs, g.path) {
			continue
		}
		least = stricter
		if !fitsQuery && wrongQuery == nil {
			wrongQuery = r
		}
	}
	if outside != nil {
		return nil, preset.Deny, p.refuseForScope(g, outside)
	}
	if wrongQuery != nil {
		return nil, preset.Deny, QueryNotAllowed.Refuse("%s of preset %s allows %s",
			preset.Loggable(wrongQuery), preset.Loggable(p.name), preset.Loggable(wrongQuery.describeQuery()))
	}
	if beyond != nil {
		return nil, preset.Deny, p.withFix(beyond, g)
	}
	if refusal := p.explainSegmentMiss(g); refusal != nil {
		return nil, preset.Deny, refusal
	}
	return nil, preset.Deny, p.explainMiss(g)
}

func (p *Rules) checkDeniedPaths(path string) *preset.Refusal {
	for _, denied := range p.denied {
		if resembles(denied, path) {
			return PathNotAllowed.Refuse("preset %s denies %s (denied_paths entry %s)",
				p.name, path, readable(denied.String())).
				LoggedAs("preset %s denies this path (denied_paths entry %s)", p.name, denied)
		}
	}
	return nil
}

// resembles reports whether a lenient upstream could take this call for one of the rule's. It may run HEAD as GET.
func (r *rule) resembles(method, path string) bool {
	runsAsGET := method == "HEAD" && slices.Contains(r.methods, "GET")
	return (slices.Contains(r.methods, method) || runsAsGET) && resembles(r.path, path)
}

func (r *rule) describeQuery() string {
	var pairs []string
	for key, values := range r.query {
		pairs = append(pairs, key+"="+values.String())
	}
	if len(pairs) == 0 {
		return "no query"
	}
	slices.Sort(pairs)
	return "only this query: " + strings.Join(pairs, ", ")
}
