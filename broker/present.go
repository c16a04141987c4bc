package broker

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/broker/internal/scrub"
	"github.com/warden/warden/broker/internal/shape"
	"github.com/warden/warden/preset"
)

// present shapes a scrubbed reply for the agent.
func (b *Broker) present(client Client, call Call, h *hop) Result {
	reply := h.reply
	head := reply.Head()
	if next := h.nextPage(call); next != "" {
		head += "\nwarden-next-page: " + next
	}
	result := Result{Status: reply.Status, Head: head}
	body := reply.Body
	switch {
	case reply.Withheld != nil:
		return result.noting("%v", reply.Withheld)
	case len(body) == 0:
		return result
	case h.ResponseFields != nil:
		var err error
		if body, _, err = shape.Select(body, h.ResponseFields); err != nil || reply.Binary {
			return result.noting("%v", shape.ErrNotSelectable)
		}
	case reply.IsImage():
		result.Image, result.Body = reply.MediaType, body
		return result
	case reply.Binary:
		return result.noting("binary body, %d bytes of %.100s, not shown", len(body), cmp.Or(reply.MediaType, "an unknown type"))
	}
	if reply.Status >= http.StatusBadRequest {
		call.Fields = nil // they were chosen for a success, and would hide the error
	}
	return b.page(client, call, result, &keptResult{status: reply.Status, body: body, preset: h.Name, env: h.Env(), stamp: h.Stamp, limit: h.ResponseLimit()})
}

// page selects from a body and cuts it. If there is more, it keeps the body and says how to get at it.
func (b *Broker) page(client Client, call Call, result Result, kept *keptResult) Result {
	body, worthKeeping := kept.body, false
	if len(call.Fields) > 0 {
		selected, missing, err := shape.Select(body, call.Fields)
		if err != nil {
			result, call.Fields = result.noting("fields were not applied: %v", err), nil
		} else if body = selected; len(missing) > 0 {
			// An empty list has no fields, and nothing is wrong with it.
			if outline := shape.Outline(kept.body); outline != "" {
				result, worthKeeping = result.noting("no value for %s; the body's fields are %s", strings.Join(missing, ", "), outline), true
			}
		}
	}
	if call.Offset > len(body) {
		return Result{Refusal: preset.InvalidRequest.Refuse("offset %d is past the end, at %d; give the same fields as before", call.Offset, len(body))}
	}
	var end int
	result.Body, end = shape.Cut(body, call.Offset, kept.limit)
	cut := end < len(body)
	if cut {
		result = result.noting("cut at %d of %d bytes (max_response_bytes)", end, len(body))
	}
	if !cut && !worthKeeping || !client.ReadsOn || !b.results.keep(client.ID, kept) {
		return result
	}
	again := arguments{Preset: call.Preset, Path: call.Path, Result: kept.id}
	again.Path, _, _ = strings.Cut(again.Path, "?")
	if cut {
		onward := again
		onward.Fields, onward.Offset = call.Fields, end
		result = result.noting("to read on, with no new request: %s", onward)
	}
	if worthKeeping {
		return result.noting("to select again, with no new request, add fields to %s", again)
	}
	if outline := shape.Outline(kept.body); outline != "" && call.Offset == 0 {
		return result.noting("to select instead, add fields to %s; the body's fields are %s", again, outline)
	}
	return result
}

func (r Result) noting(format string, args ...any) Result {
	r.Notes = append(r.Notes, "[warden: "+fmt.Sprintf(format, args...)+"]")
	return r
}

// arguments is a call as the agent should write it.
type arguments struct {
	Preset  string            `json:"preset"`
	Env     string            `json:"env,omitempty"`
	Method  string            `json:"method,omitempty"`
	Path    string            `json:"path"`
	Headers map[string]string `json:"headers,omitempty"`
	Result  string            `json:"result,omitempty"`
	Fields  []string          `json:"fields,omitempty"`
	Offset  int               `json:"offset,omitzero"`
}

func (a arguments) String() string {
	text, _ := json.Marshal(a, json.Deterministic(true))
	return string(text)
}

// nextPage returns the arguments for the page that the reply links to. They
// keep the path that was allowed, since a link can name the list another way.
func (h *hop) nextPage(call Call) string {
	here := h.grant.URL()
	link := h.reply.NextLink(here)
	if link == nil || h.download != nil || !h.grant.Read() {
		return ""
	}
	next := arguments{Preset: h.Name, Env: h.Env(), Fields: call.Fields, Headers: map[string]string{}}
	cursorInPath := strings.HasPrefix(link.Path, strings.TrimSuffix(here.Path, "/")+"/")
	if query := h.AgentQuery(link); query != "" && query != h.AgentQuery(here) && !cursorInPath {
		here.RawQuery = query[len("?"):]
		link = here
	}
	var ok bool
	if next.Path, ok = h.Relative(link); !ok || strings.Contains(next.Path, scrub.Mask) || link.String() == h.grant.URL().String() {
		return ""
	}
	request := preset.Request{Method: h.grant.Method(), Path: next.Path, Headers: h.grant.Headers(), Body: h.grant.Body()}
	if _, refusal := h.Check(request, time.Now()); refusal != nil {
		return ""
	}
	for _, f := range call.Headers {
		if !strings.HasPrefix(strings.ToLower(f.Name), "if-") { // a condition is about this page alone
			next.Headers[f.Name] = f.Value
		}
	}
	if request.Method != http.MethodGet {
		next.Method = request.Method
	}
	if len(request.Body) > 0 {
		return next.String() + " with the same body"
	}
	return next.String()
}
