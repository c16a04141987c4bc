package httpapi

import (
	"iter"
	"slices"

	"github.com/vektah/gqlparser/v2/ast"

	"github.com/warden/warden/preset"
)

const (
	// typePrefix starts an entry of graphql_denied_fields that names a fragment's type.
	typePrefix = "on "
	// A caller chooses the aliases, so these bound the search for them in a reply.
	maxHiddenKeys     = 100
	maxHiddenKeyBytes = 100
)

// selectionsOf yields each selection at any depth, and a named fragment as if it were an inline one. It looks at every
// fragment, used or not, so it need not follow a spread.
func selectionsOf(document *ast.QueryDocument) iter.Seq[ast.Selection] {
	return func(yield func(ast.Selection) bool) {
		var pending ast.SelectionSet
		for _, f := range document.Fragments {
			pending = append(pending, &ast.InlineFragment{TypeCondition: f.TypeCondition, SelectionSet: f.SelectionSet})
		}
		for _, operation := range document.Operations {
			pending = append(pending, operation.SelectionSet...)
		}
		for len(pending) > 0 && yield(pending[0]) {
			switch selection := pending[0].(type) {
			case *ast.InlineFragment:
				pending = append(pending, selection.SelectionSet...)
			case *ast.Field:
				pending = append(pending, selection.SelectionSet...)
			}
			pending = pending[1:]
		}
	}
}

func (p *Rules) checkDeniedFields(document *ast.QueryDocument) *preset.Refusal {
	for selection := range selectionsOf(document) {
		switch s := selection.(type) {
		case *ast.InlineFragment:
			if slices.Contains(p.GraphQLDeniedFields, typePrefix+s.TypeCondition) {
				return GraphQLNotAllowed.Refuse("preset %s denies fragments on %s",
					preset.Loggable(p.name), preset.Loggable(s.TypeCondition))
			}
		case *ast.Field:
			if slices.Contains(p.GraphQLDeniedFields, s.Name) {
				return GraphQLNotAllowed.Refuse("preset %s denies field %s",
					preset.Loggable(p.name), preset.Loggable(s.Name))
			}
		}
	}
	return nil
}

// addHiddenKeys notes the keys that document's hidden fields will have in the reply. An alias would otherwise take a
// field out of sight.
func (g *Grant) addHiddenKeys(document *ast.QueryDocument) *preset.Refusal {
	for selection := range selectionsOf(document) {
		field, ok := selection.(*ast.Field)
		// The parser gives a field with no alias its name as one.
		if !ok || !g.hidesField(field.Name) || slices.Contains(g.hiddenKeys, field.Alias) {
			continue
		}
		if len(field.Alias) > maxHiddenKeyBytes || len(g.hiddenKeys) == maxHiddenKeys {
			return GraphQLNotAllowed.Refuse("hidden fields such as %s may have %d aliases, of %d characters each",
				preset.Loggable(field.Name), maxHiddenKeys, maxHiddenKeyBytes)
		}
		g.hiddenKeys = append(g.hiddenKeys, field.Alias)
	}
	return nil
}

func (g *Grant) hidesField(name string) bool {
	return slices.Contains(g.hiddenNames, name) || slices.Contains(g.rules.GraphQLHiddenFields, name)
}
