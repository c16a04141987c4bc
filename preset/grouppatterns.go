package preset

import (
	"regexp/syntax"
	"strings"
)

// GroupPatterns returns, for each group called name, the pattern of what it can hold.
func (p Pattern) GroupPatterns(name string) []Pattern {
	if p.IsExact() || !strings.Contains(p.source, "<"+name+">") {
		return nil
	}
	tree, err := syntax.Parse(p.source, syntax.Perl)
	if err != nil {
		return nil
	}
	return groupPatterns(tree, name)
}

func groupPatterns(re *syntax.Regexp, name string) []Pattern {
	var patterns []Pattern
	if re.Op == syntax.OpCapture && re.Name == name {
		if inside, err := Compile(re.Sub[0].String()); err == nil {
			patterns = append(patterns, inside)
		}
	}
	for _, sub := range re.Sub {
		patterns = append(patterns, groupPatterns(sub, name)...)
	}
	return patterns
}
