package broker

import (
	"cmp"
	"strings"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/preset"
)

// The tools' names, which are also the log's actions.
const (
	ToolProxyHTTP   = "proxy_http"
	ToolListPresets = "list_presets"
)

func (c Client) intent(action string) audit.Intent {
	return audit.Intent{Action: action, Client: c.Name, ClientID: c.ID}
}

// describe puts a call into the log's terms, with names and sizes in place of values.
// p has no grant if the check refused it.
func describe(client Client, call Call, p permit, c consent) audit.Intent {
	intent := client.intent(ToolProxyHTTP)
	intent.Preset, intent.BodyBytes = call.Preset, len(call.Body)
	intent.Decision, intent.Approval, intent.Via = c.decision, c.id, c.via
	if intent.Env, _ = preset.ParseEnv(call.Env); p.Preset != nil {
		intent.Env = p.Env()
	}
	g := p.grant
	if g == nil {
		path, query, _ := strings.Cut(call.Path, "?")
		inline, _ := preset.ParseFields(query[:min(len(query), preset.MaxPathBytes)])
		intent.Verb, intent.Object = cmp.Or(strings.ToUpper(call.Method), "GET"), path
		intent.Details = audit.Details{"query": sizes(append(inline, call.Query...)), "headers": sizes(call.Headers)}
		return intent
	}
	intent.Verb, intent.Target, intent.Object = g.Method(), g.Preset().BaseURL, g.Path()
	intent.Details = audit.Details{"query": sizes(g.Query()), "headers": sizes(g.Headers())}
	return intent
}

func sizes(fields []preset.Field) []audit.Size {
	var all []audit.Size
	for _, f := range fields {
		all = append(all, audit.Size{Name: f.Name, Bytes: len(f.Value)})
	}
	return all
}

func (c Client) question() approval.Question {
	details := []approval.Detail{{Key: "query", Label: "Query"}, {Key: "headers", Label: "Header"}}
	return approval.Question{Client: c.Name, ClientID: c.ID, Folder: c.Folder, Details: details}
}

// question puts a call into a person's terms.
func (p permit) question(client Client) approval.Question {
	g := p.grant
	r := client.question()
	r.Preset = p.Name
	r.Env = p.Env()
	r.Target = p.BaseURL
	r.Verb = g.Method()
	r.Object = g.Path()
	r.Details[0].Values = joined(g.Query(), "=")
	r.Details[1].Values = joined(g.Headers(), ": ")
	r.SetBody(g.Body())
	r.Read = g.Read()
	r.Stamp = stampOf(p.Confirmed)
	r.Fingerprint = g.Fingerprint()
	r.NeedsCaller = g.Unread()
	if r.NeedsCaller && r.BodyBytes == 0 {
		r.Effect = "Its body is streamed, and not shown."
	}
	if p.Window > 0 {
		r.Window = p.Window
		r.Scope = g.WindowScope()
	}
	if !r.BodyIsCut() {
		r.AlwaysKey = g.AlwaysDigest()
	}
	return r
}

func joined(fields []preset.Field, separator string) []string {
	var all []string
	for _, f := range fields {
		all = append(all, f.Name+separator+f.Value)
	}
	return all
}
