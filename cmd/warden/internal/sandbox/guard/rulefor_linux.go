package guard

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
)

// rulesOver returns each finder's deepest rule over the file at path.
func (g *Guard) rulesOver(path string) map[ruleKey]Rule {
	rules := map[ruleKey]Rule{}
	for finder := range g.finders {
		key := ruleKey{placeKey{path, false}, finder}
		for key.path != "/" {
			if rule, exists := g.rules[key]; exists {
				rules[key] = rule
				break
			}
			key.placeKey = placeKey{filepath.Dir(key.path), true}
		}
	}
	return rules
}

// ruleFor returns the rules over the file at path as one.
func (g *Guard) ruleFor(path string) Rule {
	rules := g.rulesOver(path)
	var judges panel
	joint := Rule{Path: path, OnlyHides: len(rules) > 0, Judge: unknownJudge{}}
	for _, key := range slices.SortedFunc(maps.Keys(rules), func(a, b ruleKey) int { return a.finder - b.finder }) {
		judges = append(judges, rules[key].Judge)
		joint.Judge = judges
		joint.Why = cmp.Or(joint.Why, rules[key].Why)
		joint.Locked = joint.Locked || rules[key].Locked
		joint.OnlyHides = joint.OnlyHides && rules[key].OnlyHides
	}
	return joint
}

// unknownJudge is for a killed run's file that this run has no rule for.
type unknownJudge struct{}

var errUnknown = errors.New("was changed by a run that was killed")

func (unknownJudge) Show(string, Version) (Version, error) { return Version{}, errUnknown }
func (unknownJudge) Divide(Change) (Verdict, error)        { return Verdict{}, errUnknown }
