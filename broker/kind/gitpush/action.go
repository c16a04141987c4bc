package gitpush

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warden/warden/broker/kind"
)

var (
	refGroup    = &kind.DetailGroup{Key: "refs", Label: "Ref", Separator: " "}
	optionGroup = &kind.DetailGroup{Key: "push_options", Label: "Option"}
)

// The details name every ref. These are how many the heading and the log's line do.
const (
	refsInSentence = 4
	refsInNote     = 15
)

// refsInLog is how many refs the log keeps by name, or else as many as are deleted.
const refsInLog = 64

// Describe makes action, which a kind has filled in for its own transport, that of a push to repository. The refs and
// options come first among the details, and the body is left out.
func (p *Push) Describe(action kind.Action, repository string) kind.Action {
	action.Sentence = "Push to " + kind.Mention(repository) + ": " + p.summary(refsInSentence)
	action.Note = p.summary(refsInNote)
	action.Effect = p.effect()
	action.Details = append(p.details(), action.Details...)
	action.Body = nil
	action.Readable = nil
	action.Read = false
	action.AlwaysDigests = nil
	action.PlainScope = ""
	action.Scope = ""
	// An option can merge or deploy, which is more than a window's words say.
	if len(p.Options) == 0 && p.count(Delete) == 0 {
		action.Scope = Scope(repository, p.Refs()...)
	}
	return action
}

// DescribeRefused is Describe for the log's record of a push that was not admitted.
func (p *Push) DescribeRefused(action kind.Action) kind.Action {
	action = p.Describe(action, "")
	// Nothing was changed, and a client can be refused without end, so the log's usual limits hold.
	for i := range action.Details {
		action.Details[i].LoggedWhole = 0
	}
	return action
}

// Scope returns the scope of a window for pushes to just these refs. It is empty if they are too many to read.
func Scope(repository string, refs ...string) string {
	const most = 10
	if len(refs) == 0 || len(refs) > most {
		return ""
	}
	// No ref has a space, so no two lists read alike.
	sorted := slices.Sorted(slices.Values(refs))
	return "pushes (forced too, but no deletion) to " + strings.Join(sorted, " and ") + " in " + repository
}

// byRisk returns the commands with those first that can lose most, so that a list which is cut short shows them.
func (p *Push) byRisk() []Command {
	order := []string{Delete, Update, Create}
	return slices.SortedStableFunc(slices.Values(p.Commands), func(a, b Command) int {
		return slices.Index(order, a.Verb()) - slices.Index(order, b.Verb())
	})
}

func (p *Push) count(verb string) int {
	count := 0
	for _, c := range p.Commands {
		if c.Verb() == verb {
			count++
		}
	}
	return count
}

// summary names each ref or, if there are many, says how many there are for each verb and names the first few. The
// counts come first, since the log cuts a long line.
func (p *Push) summary(most int) string {
	var named []string
	for _, c := range p.byRisk()[:min(len(p.Commands), most)] {
		named = append(named, c.Verb()+" "+kind.Mention(c.Ref))
	}
	summary := cmp.Or(strings.Join(named, ", "), "no ref")
	if len(p.Commands) > most {
		summary = fmt.Sprintf("%d refs (delete %d, update %d, create %d): %s and more",
			len(p.Commands), p.count(Delete), p.count(Update), p.count(Create), summary)
	}
	if len(p.Options) > 0 {
		summary += ", with push options"
	}
	return summary
}

func (p *Push) effect() string {
	var sentences []string
	if len(p.Commands) == 0 {
		sentences = append(sentences, "It changes nothing. git tests its credential in this way before a large push.")
	}
	if p.count(Update) > 0 {
		sentences = append(sentences, "An update may be forced, and so discard commits: a push does not say.")
	}
	if len(p.Options) > 0 {
		sentences = append(sentences, "Options can have the server merge, or skip CI.")
	}
	if p.HasPack() {
		sentences = append(sentences, "The commits are not shown.")
	}
	return strings.Join(sentences, " ")
}

// details puts a command's verb and ref into a field's name, which the log keeps. An option's value stays out of it.
func (p *Push) details() []kind.Details {
	refs := kind.Details{Group: refGroup, LoggedWhole: max(refsInLog, p.count(Delete))}
	for _, c := range p.byRisk() {
		refs.Fields = append(refs.Fields, kind.Field{Name: c.String(), Value: c.ids()})
	}
	options := kind.Details{Group: optionGroup}
	for _, option := range p.Options {
		name, _, _ := strings.Cut(option, "=")
		options.Fields = append(options.Fields, kind.Field{Name: name, Value: option[len(name):]})
	}
	return []kind.Details{refs, options}
}

func (c Command) ids() string {
	switch c.Verb() {
	case Create:
		return "at " + c.New
	case Delete:
		return "from " + c.Old
	default:
		return "from " + c.Old + " to " + c.New
	}
}
