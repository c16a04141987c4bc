package httpapi

import (
	"errors"
	"fmt"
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
	graphQLName = preset.LazyRegexp(`^[_A-Za-z]\w*$`)
	// oddLineEnd finds the characters that end a comment for some servers, and not for others.
	oddLineEnd = preset.LazyRegexp(`\r([^\n]|$)|[\x00-\x08\x0b\x0c\x0e-\x1f\x{85}\x{2028}\x{2029}]`)
)

func (p *Rules) loadGraphQL() error {
	p.GraphQLPath = strings.TrimSpace(p.GraphQLPath)
	if err := p.loadGraphQLNames(p.GraphQLMutations, ""); err != nil {
		return preset.AtKey("graphql_mutations", err)
	}
	if err := p.loadGraphQLNames(p.GraphQLDeniedFields, typePrefix); err != nil {
		return preset.AtKey("graphql_denied_fields", err)
	}
	if err := p.loadGraphQLNames(p.GraphQLHiddenFields, ""); err != nil {
		return preset.AtKey("graphql_hidden_fields", err)
	}
	for _, name := range preset.TrimAll(p.GraphQLNoWindow) {
		if !slices.Contains(p.GraphQLMutations, name) {
			return tomlfile.Errorf("graphql_no_window", "%q is not in graphql_mutations", name)
		}
	}
	if p.GraphQLPath == "" {
		return nil
	}
	path, err := compilePath(p.GraphQLPath)
	if err != nil {
		return preset.AtKey("graphql_path", err)
	}
	if !path.IsExact() {
		return tomlfile.Errorf("graphql_path", "must be one exact path")
	}
	return nil
}

// loadGraphQLNames cleans names in place. Each may start with prefix.
func (p *Rules) loadGraphQLNames(names []string, prefix string) error {
	if len(names) > 0 && p.GraphQLPath == "" {
		return errors.New("needs graphql_path")
	}
	for _, name := range preset.TrimAll(names) {
		if !graphQLName().MatchString(strings.TrimPrefix(name, prefix)) {
			return fmt.Errorf("%q is not a field's name", name)
		}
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

// graphQLRequest has every member that is allowed. A persisted query's id is not among them, since what it stands for
// cannot be seen.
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
		document, refusal := r.parse()
		if refusal != nil {
			return false, refusal
		}
		mutation, refusal = g.rules.checkDocument(document)
		if refusal != nil {
			return false, refusal
		}
		if refusal := g.addHiddenKeys(document); refusal != nil {
			return false, refusal
		}
		if mutation && (batch || g.method != "POST") {
			return false, GraphQLNotAllowed.Refuse("a mutation goes alone, by POST, and not in a batch")
		}
	}
	return mutation, nil
}

func (r graphQLRequest) parse() (*ast.QueryDocument, *preset.Refusal) {
	if oddLineEnd().MatchString(r.Query) {
		return nil, preset.InvalidRequest.Refuse(
			"the GraphQL document has a control character or an unusual line end; pass such text in variables")
	}
	// Parsers disagree on which three of four quotes close a block string, and so on what is code.
	if strings.Contains(r.Query, `""""`) || strings.Contains(r.Query, `\"""`) {
		return nil, preset.InvalidRequest.Refuse(
			"the GraphQL document has quotes that servers read differently; pass such text in variables")
	}
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: r.Query}, maxTokens)
	if err != nil {
		return nil, preset.InvalidRequest.Refuse("the GraphQL document does not parse: %.200v", err).
			LoggedAs("the GraphQL document does not parse")
	}
	if r.OperationName != "" && document.Operations.ForName(r.OperationName) == nil {
		return nil, preset.InvalidRequest.Refuse("the GraphQL document has no operation of that operationName")
	}
	return document, nil
}

// mutationNames returns the fields that an admitted mutation runs, sorted and each once.
func (g *Grant) mutationNames() []string { return slices.Compact(g.mutationFields()) }

// mutationFields returns them sorted, and each as often as it is run.
func (g *Grant) mutationFields() []string {
	// checkGraphQL has read the same bytes, so neither step can fail.
	requests, _, _ := g.graphQLRequests()
	document, _ := requests[0].parse()
	var names []string
	for _, selection := range document.Operations[0].SelectionSet {
		if field, ok := selection.(*ast.Field); ok {
			names = append(names, field.Name)
		}
	}
	slices.Sort(names)
	return names
}

const howToSendGraphQL = `send GraphQL by POST, with no URL query and the body {"query": "...", "variables": {...}}`

// graphQLRequests returns at least one request. Its errors hold no value from the call.
func (g *Grant) graphQLRequests() (requests []graphQLRequest, batch bool, err error) {
	mediaType, _, _ := parseContentType(g.headers)
	isPlainPOST := g.method == "POST" && len(g.query) == 0
	switch {
	case g.method == "GET":
		request, err := graphQLInQuery(g.query)
		return []graphQLRequest{request}, false, err
	case isPlainPOST && mediaType == "application/graphql":
		return []graphQLRequest{{Query: string(g.body)}}, false, nil
	case isPlainPOST && mediaType == "application/json":
		return graphQLInJSON(g.body)
	default:
		return nil, false, errors.New(howToSendGraphQL)
	}
}

func graphQLInQuery(query []Field) (graphQLRequest, error) {
	values := map[string]string{}
	for _, f := range query {
		_, twice := values[f.Name]
		if twice || !slices.Contains([]string{"query", "operationName", "variables"}, f.Name) {
			return graphQLRequest{}, fmt.Errorf("parameter %.40q is repeated or unknown; %s", f.Name, howToSendGraphQL)
		}
		values[f.Name] = f.Value
	}
	return graphQLRequest{Query: values["query"], OperationName: values["operationName"]}, nil
}

func graphQLInJSON(body jsontext.Value) (requests []graphQLRequest, batch bool, err error) {
	batch = body.Kind() == '['
	if batch {
		err = json.Unmarshal(body, &requests, json.RejectUnknownMembers(true))
	} else {
		requests = make([]graphQLRequest, 1)
		err = json.Unmarshal(body, &requests[0], json.RejectUnknownMembers(true))
	}
	if err != nil || len(requests) == 0 || len(requests) > maxBatch {
		return nil, false, errors.New("the body has a repeated key, a persisted query, another unknown member " +
			"or too long a batch; " + howToSendGraphQL)
	}
	return requests, batch, nil
}

func (p *Rules) checkDocument(document *ast.QueryDocument) (mutation bool, refusal *preset.Refusal) {
	if len(document.Operations) == 0 {
		return false, preset.InvalidRequest.Refuse("the GraphQL document has no operation")
	}
	for _, operation := range document.Operations {
		if operation.Operation == ast.Query {
			continue
		}
		if operation.Operation != ast.Mutation || len(document.Operations) > 1 {
			return false, GraphQLNotAllowed.Refuse(
				"a document holds queries, or one mutation alone; subscriptions are not sent")
		}
		if refusal := p.checkMutation(operation); refusal != nil {
			return false, refusal
		}
		mutation = true
	}
	return mutation, p.checkDeniedFields(document)
}

func (p *Rules) checkMutation(operation *ast.OperationDefinition) *preset.Refusal {
	for _, selection := range operation.SelectionSet {
		field, ok := selection.(*ast.Field)
		if !ok {
			return GraphQLNotAllowed.Refuse("a fragment could hide a mutation's field; name each field directly")
		}
		if field.Name != "__typename" && !slices.Contains(p.GraphQLMutations, field.Name) {
			return p.refuseMutation(field.Name)
		}
	}
	return nil
}
