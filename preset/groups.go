package preset

import (
	"regexp/syntax"
	"slices"
)

// CertainGroups returns the names of the groups that take part in every match, and are not repeated in it.
func (p Pattern) CertainGroups() []string { return p.certainGroups }

func certainGroups(re *syntax.Regexp) []string {
	var names []string
	switch re.Op {
	case syntax.OpCapture:
		names = certainGroups(re.Sub[0])
		if re.Name != "" {
			names = append(names, re.Name)
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			names = append(names, certainGroups(sub)...)
		}
	case syntax.OpAlternate:
		names = certainGroups(re.Sub[0])
		for _, sub := range re.Sub[1:] {
			others := certainGroups(sub)
			names = slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(others, name) })
		}
	default:
	}
	return names
}
