package proxy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/preset"
)

// A candidate is a preset whose base URL a request is under.
type candidate struct {
	name  string
	rules *httpapi.Rules
	// path is the request's, after that base URL.
	path string
}

func (c candidate) call(program *httpapi.Program) broker.Call {
	return broker.Call{Tool: httpapi.ToolName, Preset: c.name, Request: program.Request(c.path)}
}

// explainsBetter reports whether c should refuse a call in place of other. If a preset that only reads refused a write,
// the agent would think that it cannot write at all.
func (c candidate) explainsBetter(other candidate, method string) bool {
	isRead := method == http.MethodGet || method == http.MethodHead
	return !isRead && c.rules.About().Writes && !other.rules.About().Writes
}

// choose makes r a call through one of the presets called names, and holds as much of its body as that takes. With a
// refusal, the call is only for the log. The pipeline checks the call again, so a wrong choice cannot admit too much.
func (p *Proxy) choose(names []string, r *http.Request, program *httpapi.Program) (broker.Call, *preset.Refusal) {
	program.MayReadPublic = !p.hosts.Only
	undecided := candidate{name: names[0], path: r.URL.RequestURI()}
	candidates, refusal := p.candidates(names, r)
	if refusal != nil {
		return undecided.call(program), refusal
	}
	contentType := strings.Join(r.Header.Values("Content-Type"), ", ")
	mustRead := slices.ContainsFunc(candidates, func(c candidate) bool { return c.rules.MustRead(c.path, contentType) })
	if refusal := program.HoldForCheck(mustRead); refusal != nil {
		return undecided.call(program), refusal
	}
	if len(candidates) == 1 && !program.Streams() {
		return candidates[0].call(program), nil
	}

	var best candidate
	var bestFit fit
	for _, c := range candidates {
		f := fitOf(p.broker.Check(p.client, c.call(program)))
		if f > bestFit || f == bestFit && f < needsApproval && c.explainsBetter(best, r.Method) {
			best = c
			bestFit = f
		}
	}
	// net/http sees a program leave only once its body is read, and a person's yes must not outlive the program.
	if bestFit == needsApproval && program.Streams() {
		refusal = program.Receive(p.spoolDir)
	}
	return best.call(program), refusal
}

// candidates returns the presets that r is under, with the longest base URL first and otherwise in the order given.
func (p *Proxy) candidates(names []string, r *http.Request) ([]candidate, *preset.Refusal) {
	var all []candidate
	var unusable *preset.Refusal
	for _, name := range names {
		usable, refusal := p.broker.Usable(p.client, name)
		if refusal != nil {
			unusable = cmp.Or(unusable, refusal)
			continue
		}
		rules, isHTTP := usable.Rules.(*httpapi.Rules)
		if !isHTTP {
			continue
		}
		if path, isUnder := rules.Relative(r.URL); isUnder {
			all = append(all, candidate{name: name, rules: rules, path: path})
		}
	}
	if len(all) == 0 {
		outside := httpapi.PathNotAllowed.Refuse("this path is not under the base URL of %s",
			preset.Loggable(strings.Join(names, " or ")))
		return nil, cmp.Or(unusable, outside)
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return len(b.rules.BaseURL) - len(a.rules.BaseURL) })
	return all, nil
}

// A fit is how well a preset suits a request. Of two refusals, the one that says more is better, so a denial
// comes before the offer of a rule.
type fit int

const (
	unlisted fit = iota + 1
	listedButRefused
	// public comes after a preset that admits the request, since that one can read what is private too.
	public
	needsApproval
	needsNoApproval
)

func fitOf(admitted broker.Admitted, refusal *preset.Refusal) fit {
	switch {
	case refusal == nil && httpapi.IsPublic(admitted.Grant):
		return public
	case refusal == nil && admitted.Action.Approval == preset.Auto:
		return needsNoApproval
	case refusal == nil:
		return needsApproval
	case refusal.Fix == "":
		return listedButRefused
	default:
		return unlisted
	}
}
