package broker

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/preset"
)

// Relay is Do for a program's own HTTP request, whose URL is absolute. presets
// are those of its origin. Bodies stream. After a refusal nothing has been written
// to w, unless begun is set: then the reply broke off, and must not end as if it were whole.
func (b *Broker) Relay(client Client, presets []string, w http.ResponseWriter, r *http.Request) (refusal *preset.Refusal, begun bool) {
	body := newProgramBody(r)
	defer body.close()
	call, refusal := b.choose(client, presets, r, body)
	// net/http sees a program leave only once its body is read, and a person's yes must not outlive the program.
	if refusal == nil && body.streams() && rank(b.check(client, call)) == asks {
		refusal = body.receive(b.home.Dir)
		call.Body, call.Streamed = body.held, body.streams()
	}
	if refusal != nil {
		return b.Reject(client, call, refusal).Refusal, false
	}
	h, refused := b.admit(r.Context(), client, call)
	if h == nil {
		return refused.Refusal, false
	}
	return b.stream(h, body, w, r)
}

// choose finds the preset for r, and holds as much of the body as that takes. Presets with the longest base URL come
// first, and otherwise the order stays. The first that admits r unasked wins, else the first that admits it.
func (b *Broker) choose(client Client, names []string, r *http.Request, body *programBody) (Call, *preset.Refusal) {
	call := Call{Preset: names[0], Request: preset.Request{Method: r.Method, Path: r.URL.RequestURI(), Relayed: true}}
	var covering []home.Confirmed
	var unusable *preset.Refusal
	mustRead := false
	for _, name := range names {
		p, refusal := b.usable(client, name, "")
		if refusal != nil {
			unusable = cmp.Or(unusable, refusal)
		} else if path, ok := p.Relative(r.URL); ok {
			covering = append(covering, p)
			mustRead = mustRead || p.MustRead(path, strings.Join(r.Header.Values("Content-Type"), ", "))
		}
	}
	if len(covering) == 0 {
		outside := preset.PathNotAllowed.Refuse("this path is not under the base URL of %s", strings.Join(names, " or "))
		return call, cmp.Or(unusable, outside)
	}
	for name, values := range r.Header {
		call.Headers = append(call.Headers, preset.Field{Name: name, Value: strings.Join(values, ", ")})
	}
	if refusal := body.holdForCheck(mustRead); refusal != nil {
		return call, refusal
	}
	call.Body, call.Streamed = body.held, body.streams()
	slices.SortStableFunc(covering, func(a, b home.Confirmed) int { return len(b.BaseURL) - len(a.BaseURL) })
	best, bestRank := call, fit(0)
	for _, p := range covering {
		call.Preset = p.Name
		call.Path, _ = p.Relative(r.URL)
		if len(covering) == 1 {
			return call, nil
		}
		if rank := rank(b.check(client, call)); rank > bestRank {
			best, bestRank = call, rank
		}
	}
	return best, nil
}

// A fit is how well a preset suits a request. Of two refusals, the one that says more is better.
type fit int

const (
	unlisted fit = iota + 1
	listedButRefused
	asks
	unasked
)

func rank(p permit, refusal *preset.Refusal) fit {
	switch {
	case refusal == nil && p.grant.Auto():
		return unasked
	case refusal == nil:
		return asks
	case refusal.Code != preset.PathNotAllowed && refusal.Code != preset.MethodNotAllowed:
		return listedButRefused
	default:
		return unlisted
	}
}
