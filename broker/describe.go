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
// g is nil if the check refused it.
func describe(client Client, call Call, g *preset.Grant, c consent) audit.Intent {
	intent := client.intent(ToolProxyHTTP)
	intent.Preset, intent.BodyBytes = call.Preset, len(call.Body)
	intent.Decision, intent.Approval, intent.Via = c.decision, c.id, c.via
	if g == nil {
		path, query, _ := strings.Cut(call.Path, "?")
		inline, _ := preset.ParseFields(query[:min(len(query), preset.MaxPathBytes)])
		intent.Method, intent.Path = cmp.Or(strings.ToUpper(call.Method), "GET"), path
		intent.Query, intent.Headers = sizes(append(inline, call.Query...)), sizes(call.Headers)
		return intent
	}
	intent.Method, intent.Host, intent.Path = g.Method(), g.Preset().BaseURL, g.Path()
	intent.Query, intent.Headers = sizes(g.Query()), sizes(g.Headers())
	return intent
}

func sizes(fields []preset.Field) []audit.Size {
	var all []audit.Size
	for _, f := range fields {
		all = append(all, audit.Size{Name: f.Name, Bytes: len(f.Value)})
	}
	return all
}

// question puts a call into a person's terms.
func question(client Client, p permit) approval.Request {
	g := p.grant
	return approval.Request{
		Client: client.Name, ClientID: client.ID, Folder: client.Folder,
		Preset: p.Name, Host: p.BaseURL, Method: g.Method(), Path: g.Path(),
		Query: joined(g.Query(), "="), Headers: joined(g.Headers(), ": "),
		Body: string(g.Body()), BodyBytes: len(g.Body()),
		Read: g.Read(), Window: p.Window, Stamp: stampOf(p.Confirmed), Fingerprint: g.Fingerprint(),
	}
}

func joined(fields []preset.Field, separator string) []string {
	var all []string
	for _, f := range fields {
		all = append(all, f.Name+separator+f.Value)
	}
	return all
}
