package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/warden/warden/preset"
	"github.com/warden/warden/preset/tomlfile"
)

const (
	// maxTokens also bounds the parser's depth.
	maxTokens = 20_000
	maxBatch  = 50
)

var (
	graphQLName = regexp.MustCompile(`^[_A-Za-z]\w*$`)
	// Servers disagree on whether these end a comment.
	oddLineEnd = regexp.MustCompile(`\r([^\n]|$)|[\x00-\x08\x0b\x0c\x0e-\x1f\x{85}\x{2028}\x{2029}]`)
)

func (p *Rules) loadGraphQL() error {
	p.GraphQLPath = strings.TrimSpace(p.GraphQLPath)
	for key, names := range map[string][]string{"graphql_mutations": p.GraphQLMutations, "graphql_denied_fields": p.GraphQLDeniedFields} {
		if len(names) > 0 && p.GraphQLPath == "" {
			return tomlfile.Errorf(key, "needs graphql_path")
		}
		if i := slices.IndexFunc(preset.TrimAll(names), func(name string) bool { return !graphQLName.MatchString(name) }); i >= 0 {
			return tomlfile.Errorf(key, "%q is not a field's name", names[i])
		}
	}
	if p.GraphQLPath == "" {
		return nil
	}
	if path, err := compilePath(p.GraphQLPath); err != nil || !path.IsExact() {
		return preset.AtKey("graphql_path", cmp.Or(err, errors.New("must be one exact path")))
	}
	return nil
}

// nearGraphQL finds the paths, such as /GraphQL/ and /graphql.json, that a server may route to the same place.
func (p *Rules) nearGraphQL(path string) bool {
	bare := strings.TrimSuffix(p.GraphQLPath, "/")
	if bare == "" {
		return false
	}
	rest, ok := strings.CutPrefix(foldPath(path), foldPath(bare))
	return ok && (rest == "" || strings.ContainsAny(rest[:1], "/.;?# "))
}

// graphQLRequest has every member that is allowed. A persisted query's id is
// not among them: what it stands for cannot be seen.
type graphQLRequest struct {
	Query         string         `json:"query"`
	OperationName string         `json:"operationName"`
	Variables     jsontext.Value `json:"variables"`
}

// checkGraphQL says whether g is a mutation. It refuses what could be read in more than one way.
func (g *Grant) checkGraphQL() (mutation bool, refusal *preset.Refusal) {
	requests, batch, err := g.graphQLRequests()
	if err != nil {
		return false, preset.InvalidRequest.Refuse("%v", preset.Loggable(err))
	}
	for _, r := range requests {
		if oddLineEnd.MatchString(r.Query) {
			return false, preset.InvalidRequest.Refuse("the GraphQL document has a control character or an unusual line end; pass such text in variables")
		}
		// Parsers disagree on which three of four quotes close a block string, and so on what is code.
		if strings.Contains(r.Query, `""""`) || strings.Contains(r.Query, `\"""`) {
			return false, preset.InvalidRequest.Refuse("the GraphQL document has quotes that servers read differently; pass such text in variables")
		}
		document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: r.Query}, maxTokens)
		if err != nil {
			return false, preset.InvalidRequest.Refuse("the GraphQL document does not parse: %.200v", err)
		}
		if r.OperationName != "" && document.Operations.ForName(r.OperationName) == nil {
			return false, preset.InvalidRequest.Refuse("the GraphQL document has no operation of that operationName")
		}
		if mutation, refusal = g.rules.checkDocument(document); refusal != nil {
			return false, refusal
		}
		if mutation && (batch || g.method != "POST") {
			return false, GraphQLNotAllowed.Refuse("a mutation goes alone, by POST, and not in a batch")
		}
	}
	return mutation, nil
}

// mutationNames returns the fields that an admitted mutation runs, sorted and each once.
func (g *Grant) mutationNames() []string {
	// checkGraphQL has read the same bytes, so neither step can fail.
	requests, _, _ := g.graphQLRequests()
	document, _ := parser.ParseQueryWithTokenLimit(&ast.Source{Input: requests[0].Query}, maxTokens)
	var names []string
	for _, selection := range document.Operations[0].SelectionSet {
		if field, ok := selection.(*ast.Field); ok {
			names = append(names, field.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (g *Grant) graphQLRequests() (requests []graphQLRequest, batch bool, err error) {
	const form = `send GraphQL by POST, with no URL query and the body {"query": "...", "variables": {...}}`
	mediaType, _, _ := parseContentType(g.headers)
	switch {
	case g.method == "GET":
		values := map[string]string{}
		for _, f := range g.query {
			if _, twice := values[f.Name]; twice || !slices.Contains([]string{"query", "operationName", "variables"}, f.Name) {
				return nil, false, fmt.Errorf("parameter %.40q is repeated or unknown; %s", f.Name, form)
			}
			values[f.Name] = f.Value
		}
		return []graphQLRequest{{Query: values["query"], OperationName: values["operationName"]}}, false, nil
	case g.method != "POST" || len(g.query) > 0 || mediaType != "application/json" && mediaType != "application/graphql":
		return nil, false, errors.New(form)
	case mediaType == "application/graphql":
		return []graphQLRequest{{Query: string(g.body)}}, false, nil
	}
	if batch = jsontext.Value(g.body).Kind() == '['; batch {
		err = json.Unmarshal(g.body, &requests, json.RejectUnknownMembers(true))
	} else {
		requests = make([]graphQLRequest, 1)
		err = json.Unmarshal(g.body, &requests[0], json.RejectUnknownMembers(true))
	}
	if err != nil || len(requests) == 0 || len(requests) > maxBatch {
		return nil, false, errors.New("the body has a repeated key, a persisted query, another unknown member or too long a batch; " + form)
	}
	return requests, batch, nil
}

func (p *Rules) checkDocument(document *ast.QueryDocument) (mutation bool, refusal *preset.Refusal) {
	if len(document.Operations) == 0 {
		return false, preset.InvalidRequest.Refuse("the GraphQL document has no operation")
	}
	var everything ast.SelectionSet
	for _, fragment := range document.Fragments {
		everything = append(everything, fragment.SelectionSet...)
	}
	for _, operation := range document.Operations {
		if everything = append(everything, operation.SelectionSet...); operation.Operation == ast.Query {
			continue
		}
		if mutation = true; operation.Operation != ast.Mutation || len(document.Operations) > 1 {
			return false, GraphQLNotAllowed.Refuse("a document holds queries, or one mutation alone; subscriptions are not sent")
		}
		for _, selection := range operation.SelectionSet {
			field, ok := selection.(*ast.Field)
			if !ok {
				return false, GraphQLNotAllowed.Refuse("a fragment could hide a mutation's field; name each field directly")
			}
			if field.Name != "__typename" && !slices.Contains(p.GraphQLMutations, field.Name) {
				return false, GraphQLNotAllowed.Refuse("preset %s does not allow mutation %.80s; it allows %s", preset.Loggable(p.name), preset.Loggable(field.Name), brief(p.GraphQLMutations))
			}
		}
	}
	for len(everything) > 0 {
		switch selection := everything[0].(type) {
		case *ast.InlineFragment:
			everything = append(everything, selection.SelectionSet...)
		case *ast.Field:
			if slices.Contains(p.GraphQLDeniedFields, selection.Name) {
				return false, GraphQLNotAllowed.Refuse("preset %s denies field %s", preset.Loggable(p.name), preset.Loggable(selection.Name))
			}
			everything = append(everything, selection.SelectionSet...)
		}
		everything = everything[1:]
	}
	return mutation, nil
}
