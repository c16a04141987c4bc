package broker

import (
	"context"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/shape"
	"github.com/warden/warden/preset"
)

// present shapes the scrubbed reply of a call's last step for the agent.
func (c *presetCall) present(last *step) Result {
	reply := last.reply
	result := Result{Head: reply.head, IsUpstreamError: reply.failed}
	switch {
	case reply.Note != "":
		return result.withNote("%s", reply.Note)
	case len(reply.Body) == 0:
		return result
	case reply.Image != "":
		result.Image = reply.Image
		result.Body = reply.Body
		return result
	}
	call := c.Call
	if reply.failed {
		call.Fields = nil // They were chosen for a success, and would hide the error.
	}
	firstLine, _, _ := strings.Cut(reply.head, "\n")
	p := last.admitted
	return c.broker.page(c.client, call, result, &keptResult{
		preset: p.Name, env: p.Env, stamp: p.Stamp, limit: p.ResponseLimit(),
		head: firstLine, failed: reply.failed, body: reply.Body, recall: reply.recall,
	})
}

// page selects from a body and cuts it. If there is more, it keeps the body and says how to get at it.
func (b *Broker) page(client Client, call Call, result Result, kept *keptResult) Result {
	body := kept.body
	missedFields := false
	if len(call.Fields) > 0 {
		selected, missing, err := shape.Select(body, call.Fields)
		if err != nil {
			result = result.withNote("fields were not applied: %v", err)
			call.Fields = nil
		} else {
			body = selected
		}
		// An empty list has no outline, and nothing is wrong with it.
		if outline := outlineIf(len(missing) > 0, kept.body); outline != "" {
			result = result.withNote("no value for %s; the body's fields are %s", strings.Join(missing, ", "), outline)
			missedFields = true
		}
	}
	if call.Offset > len(body) {
		return Result{Refusal: preset.InvalidRequest.Refuse(
			"offset %d is past the end, at %d; give the same fields as before", call.Offset, len(body))}
	}
	var end int
	result.Body, end = shape.Cut(body, call.Offset, kept.limit)
	isCut := end < len(body)
	if isCut {
		result = result.withNote("cut at %d of %d bytes (max_response_bytes)", end, len(body))
	}
	worthKeeping := (isCut || missedFields) && client.ReadsOn
	if !worthKeeping || !b.results.keep(client.ID, kept) {
		return result
	}

	if isCut {
		result = result.withNote("to read on, with no new request: %s", kept.arguments(call.Fields, end))
	}
	if missedFields {
		return result.withNote("to select again, with no new request, add fields to %s", kept.arguments(nil, 0))
	}
	if outline := outlineIf(call.Offset == 0, kept.body); outline != "" {
		return result.withNote("to select instead, add fields to %s; the body's fields are %s",
			kept.arguments(nil, 0), outline)
	}
	return result
}

func outlineIf(wanted bool, body []byte) string {
	if !wanted {
		return ""
	}
	return shape.Outline(body)
}

// arguments returns the call that reads the result again, as the agent should write it.
func (r *keptResult) arguments(fields []string, offset int) []byte {
	text, _ := json.Marshal(struct { // Strings that came in as JSON can go out as JSON.
		Preset   string            `json:"preset"`
		Result   string            `json:"result"`
		Fields   []string          `json:"fields,omitempty"`
		Offset   int               `json:"offset,omitzero"`
		Required map[string]string `json:",embed"` //nolint:staticcheck // It does not know this option.
	}{r.preset, r.id, fields, offset, r.recall}, json.Deterministic(true))
	return text
}

// readOn answers from a kept result, if the policy that allowed it still stands.
func (b *Broker) readOn(ctx context.Context, client Client, call Call) Result {
	kept := b.results.find(client.ID, call.Result)
	share, err := budget.Replies.Reserve(ctx, kept.roomFor(call))
	if err != nil {
		return b.Reject(client, call, Cancelled.Refuse("the call was cancelled while it waited its turn"))
	}
	intent := client.intent(call.Tool)
	intent.Preset = call.Preset
	intent.Detail = "kept result " + call.Result
	if kept != nil {
		intent.Env = kept.env
		call.Env = kept.env
	}
	find := func(policy *home.Policy, _ *audit.Intent) Result {
		p, refusal := client.usable(policy, call.Preset, call.Env)
		if refusal != nil {
			return Result{Refusal: refusal}
		}
		if kept == nil || kept.preset != p.Name || kept.stamp != p.Stamp || p.Expired(time.Now()) {
			return Result{Refusal: preset.InvalidRequest.Refuse(
				"result %.20q is not kept any more; make the call again, without result and offset", call.Result)}
		}
		return b.page(client, call, Result{Head: kept.head, IsUpstreamError: kept.failed}, kept)
	}
	result := b.run(ctx, client, &lookup{intent, find})
	result.Share = share
	return result
}
