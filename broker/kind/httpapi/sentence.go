package httpapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/preset"
)

const maxSentenceBytes = 200

// A sentence is a rule's plain words, split at its braces. So the pieces at odd indexes are names of groups.
type sentence []string

// parseSentence returns nil for an empty text. groups are the names that it may use.
func parseSentence(text string, groups []string) (sentence, error) {
	if text == "" {
		return nil, nil
	}
	if len(text) > maxSentenceBytes || strings.ContainsFunc(text, unicode.IsControl) {
		return nil, fmt.Errorf("must be one line of at most %d bytes", maxSentenceBytes)
	}
	pieces := strings.Split(text, "{")
	s := sentence{pieces[0]}
	for _, piece := range pieces[1:] {
		name, words, isClosed := strings.Cut(piece, "}")
		if !isClosed {
			return nil, errors.New(`has a "{" with no "}"`)
		}
		if !slices.Contains(groups, name) {
			return nil, unknownGroup(name, groups)
		}
		s = append(s, name, words)
	}
	if slices.ContainsFunc(s, func(piece string) bool { return strings.Contains(piece, "}") }) {
		return nil, errors.New(`has a "}" with no "{"`)
	}
	return s, nil
}

func unknownGroup(name string, groups []string) error {
	if len(groups) == 0 {
		return fmt.Errorf("{%s} needs a group (?P<%[1]s>...) that is in every match of a rule's path", name)
	}
	return fmt.Errorf("{%s} is no group that is in every match of the path; those are: %s", name, preset.Brief(groups))
}

// fill puts what valueOf returns in place of each name.
func (s sentence) fill(valueOf func(name string) string) string {
	var text strings.Builder
	for i, piece := range s {
		if i%2 == 1 {
			piece = valueOf(piece)
		}
		text.WriteString(piece)
	}
	return text.String()
}

// loadGraphQLSentences cleans them in place. One for a mutation that is not allowed is never used.
func (p *Rules) loadGraphQLSentences() error {
	for _, name := range slices.Sorted(maps.Keys(p.GraphQLSentences)) {
		p.GraphQLSentences[name] = strings.TrimSpace(p.GraphQLSentences[name])
		if _, err := parseSentence(p.GraphQLSentences[name], nil); err != nil {
			return preset.AtKey("graphql_sentences."+name, err)
		}
	}
	return nil
}

// sentence says in plain words what the call does, or returns "" if the preset has none that are surely true.
func (g *Grant) sentence() string {
	if g.isMutation() {
		return g.rules.mutationSentence(g.mutationFields())
	}
	// The upstream may take a near miss for the earlier rule's call, of which this rule's words are not true.
	if g.rule.sentence == nil || g.resemblesEarlierRule(g.rule) {
		return ""
	}
	groups := g.rule.path.FittingGroups(g.sent)
	return g.rule.sentence.fill(func(name string) string {
		var values []string
		for _, group := range groups {
			if group.Name == name {
				values = append(values, kind.Mention(g.path[group.Start:group.End]))
			}
		}
		return strings.Join(slices.Compact(values), " and ")
	})
}

// mutationSentence returns "" unless each of names has a sentence, since none may go unmentioned.
func (p *Rules) mutationSentence(names []string) string {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	delete(counts, "__typename")
	var sentences []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		text := p.GraphQLSentences[name]
		if text == "" {
			return ""
		}
		if counts[name] > 1 {
			text += fmt.Sprintf(" (%d times)", counts[name])
		}
		sentences = append(sentences, text)
	}
	return strings.Join(sentences, "; ")
}

// plainScope says in the preset's own words what a window with this scope covers, or returns "" if they do not fit it.
func (g *Grant) plainScope(scope string) string {
	var words string
	switch {
	case scope == "" || g.read:
	case g.isMutation():
		words = g.rules.mutationSentence(g.mutationNames())
	case scope == g.ruleScope() && !g.resemblesEarlierRule(g.rule):
		words = g.rule.sentence.fill(g.rules.anyValueOf)
	}
	if words == "" {
		return ""
	}
	return `calls to "` + words + `"` + g.windowReach()
}

// anyValueOf stands for the values that a window covers in the group called name.
func (p *Rules) anyValueOf(name string) string {
	if p.Scope != "" && (name == repoGroup || name == ownerGroup) {
		return "<any " + name + " within " + p.Scope + ">"
	}
	return "<any " + name + ">"
}

// windowReach adds what a sentence leaves unsaid: what a window holds fixed, and that all else can vary.
func (g *Grant) windowReach() string {
	if g.isMutation() {
		return ", with any arguments"
	}
	var reach string
	if len(g.rule.methods) > 1 {
		reach = " by " + g.method
	}
	if !g.rule.path.IsExact() {
		reach += ", wherever the preset allows"
	}
	return reach
}
