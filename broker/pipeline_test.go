package broker_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/kindtest/toy"
	"github.com/warden/warden/keychain"
)

const (
	get = `{"note":"a"}`
	put = `{"note":"a","put":true}`
)

func TestThePolicyIsCheckedAgainAfterAPersonHasAnswered(t *testing.T) {
	for want, meanwhile := range map[string]func(*rig){
		"locked":          func(r *rig) { _ = r.home.Lock("") },
		"invalid_request": func(r *rig) { r.home.Set("toy", "toy_notes", []string{"b"}) },
		"preset_expired":  func(r *rig) { r.home.Set("toy", "expires", time.Now().Add(-time.Hour)) },
		"approval_denied": func(r *rig) { r.home.Set("toy", "approval", "deny") },
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			r.addToy()
			r.person.meanwhile = func() { meanwhile(r) }
			expect(t, r.callToy(put), "^warden: "+want)
			r.expectRequests(0)
		})
	}
}

func TestAnAnswerDoesNotOutlastThePresetThatItWasFor(t *testing.T) {
	r := newRig(t)
	r.addToy()
	r.person.meanwhile = func() { r.home.Set("toy", "description", "changed") }
	expect(t, r.callToy(put), "the reply")
	r.expectAsked(2)
	r.expectRequests(1)
}

func TestAWindowCoversOnlyItsScope(t *testing.T) {
	r := newRig(t)
	r.addToy("window = 60")
	r.person.answer = approval.ApproveWindow
	for _, arguments := range []string{get, `{"note":"b"}`, put} {
		r.callToy(arguments)
	}
	expect(t, r.logged(toy.ToolName), "^approved, windowed, approved$")
}

func TestTheRateLimitIsSharedAndNobodyIsAskedPastIt(t *testing.T) {
	r := newRig(t)
	r.addToy("rate_limit = 1")
	expect(t, r.callToy(get), "the reply")
	r.broker = kindtest.NewBroker(t, r.home.Dir, kinds)
	expect(t, r.callToy(get), `rate_limited: .*try again in \d+ s`)
	r.expectAsked(1)
	r.expectRequests(1)
}

func TestOnlyTheLogTellsAPresetOutOfScopeFromOneThatIsNotThere(t *testing.T) {
	r := newRig(t)
	missing := r.callToy(get)
	r.addToy()
	r.client.NarrowPresets("this key's scope", []string{})
	if got := r.callToy(get); got != missing {
		t.Errorf("got %q, want %q", got, missing)
	}
	expect(t, r.lastRow(toy.ToolName).Reason, "^preset toy is outside this key's scope$")
	expect(t, r.broker.ListPresets(t.Context(), r.client, "").String(), `^\[\]$`)
}

func TestAReasonInTheLogHoldsNoValue(t *testing.T) {
	r := newRig(t)
	r.addToy()
	expect(t, r.callToy(`{"note":"PRIVATE"}`), `note "PRIVATE" is not in toy_notes`)
	expect(t, r.lastRow(toy.ToolName).Reason, "^note … is not in toy_notes$")
}

func TestAKindIsOfferedOnlyWhileOneOfItsPresetsCanBeCalled(t *testing.T) {
	r := newRig(t)
	offered := func() int { return len(r.broker.Offer(r.client).Tools) }
	before := offered()
	r.addToy()
	with := offered()
	expect(t, r.broker.ListPresets(t.Context(), r.client, "").String(), `"tools":\["toy_note"\].*"notes":\["a","b"\]`)
	r.home.Set("toy", "approval", "deny")
	if before != 1 || with != 2 || offered() != 1 {
		t.Error(before, with, offered())
	}
}

func TestAPresetTakesOnlyItsOwnKindsTools(t *testing.T) {
	r := newRig(t)
	r.addToy()
	arguments := []byte(`{"preset":"toy","path":"/a"}`)
	result := r.broker.CallTool(t.Context(), r.client, kinds.Tool(httpapi.ToolName), arguments)
	expect(t, result.String(), "invalid_request: preset toy is called with toy_note")
}

func TestARotatedSecretHoldsFromTheNextCall(t *testing.T) {
	r := newRig(t)
	r.text = kindtest.Secret + " the-new-value"
	r.addToy("approval = 'auto'")
	expect(t, r.callToy(get), `\[redacted\] the-new-value$`)
	id := home.SecretID{Name: kindtest.SecretName}
	_, err := r.home.RotateSecret(home.SecretChange{SecretID: id, Value: keychain.NewSecret("the-new-value")})
	must(t, err)
	expect(t, r.callToy(get), ` \[redacted\]$`)
}

func TestACutResultIsReadOnWithNoNewRequest(t *testing.T) {
	r := newRig(t)
	r.text = "0123456789"
	r.addToy("approval = 'auto'", "max_response_bytes = 6")
	first := r.callToy(get)
	expect(t, first, "^ok\n\n012345\n.*cut at 6 of 10")
	onward := regexp.MustCompile(`\{.*\}`).FindString(first)
	expect(t, r.callToy(onward), "^ok\n\n6789$")
	r.expectRequests(1)

	r.client.ID = "another"
	expect(t, r.callToy(onward), "is not kept any more")
	r.client.ID = "c"
	must(t, r.home.Lock(""))
	expect(t, r.callToy(onward), "^warden: locked")
}

func TestOnlyStatusAnswersWhileLocked(t *testing.T) {
	r := newRig(t)
	r.client.SecretTools = true
	_, err := r.home.SetConfig("mcp.secret_tools", true)
	must(t, err)
	must(t, r.home.Lock(""))
	ctx := t.Context()
	expect(t, r.broker.Status(ctx, r.client, "v").String(), `"locked":true`)
	for _, result := range []broker.Result{
		r.broker.ListPresets(ctx, r.client, ""),
		r.broker.ListSecrets(ctx, r.client, "", ""),
		r.broker.DoSecret(ctx, r.client, broker.SecretCall{Tool: broker.ToolGetSecret, Name: kindtest.SecretName}),
		r.broker.Tunnel(ctx, r.client, broker.Tunnel{Address: "never.invalid:1"}),
	} {
		expect(t, result.String(), "^warden: locked")
	}
}

func TestAnAgentsWriteIsAskedAboutAndLoggedOnce(t *testing.T) {
	r := newRig(t)
	r.client.SecretTools = true
	for _, key := range []string{"mcp.secret_tools", "mcp.allow_write"} {
		_, err := r.home.SetConfig(key, true)
		must(t, err)
	}
	set := func(name string) string {
		call := broker.SecretCall{Tool: broker.ToolSetSecret, Name: name, Generate: true, Confirm: true}
		return r.broker.DoSecret(t.Context(), r.client, call).String()
	}
	expect(t, set("made"), "^Done")
	expect(t, set("made"), `secret_exists: .*Nothing was changed\.$`)
	expect(t, r.logged(broker.ToolSetSecret), "^approved, refused secret_exists$")
	r.home.SpoilLog()
	expect(t, set("unlogged"), `audit_unavailable: .*Nothing was changed\.$`)
	expect(t, r.broker.Status(t.Context(), r.client, "v").String(), "audit_unavailable")
	policy, err := r.home.Policy()
	must(t, err)
	if len(policy.Secrets("made")) != 1 || len(policy.Secrets("unlogged")) != 0 {
		t.Error(policy.Secrets(""))
	}
}

func TestALockEndsATunnel(t *testing.T) {
	r := newRig(t)
	address := regexp.MustCompile(`127[\d.:]+`).FindString(r.toyKeys)
	result := r.broker.Tunnel(t.Context(), r.client, broker.Tunnel{
		Address: address,
		CheckIP: func(netip.Addr) error { return nil },
		Use: func(_ context.Context, conn net.Conn) {
			must(t, r.home.Lock(""))
			_, _ = io.Copy(io.Discard, conn) // The server says nothing, so only the lock ends this.
		},
	})
	if !strings.HasPrefix(result.String(), "warden: locked") || r.logged("tunnel") != "auto locked" {
		t.Error(result, r.logged("tunnel"))
	}
}
