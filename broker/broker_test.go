package broker_test

import (
	"context"
	"io"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/broker/kind/httpapi"
	"github.com/warden/warden/broker/kind/httpapi/httpapitest"
	"github.com/warden/warden/broker/kind/kindtest"
	"github.com/warden/warden/broker/kind/kindtest/toy"
)

func TestMain(m *testing.M) {
	kindtest.RunHelper()
	m.Run()
}

var kinds = kind.Set{httpapi.Kind, toy.Kind, scriptedKind}

func TestEachKindPassesTheSuite(t *testing.T) {
	t.Parallel()
	for k, subject := range map[*kind.Kind]kindtest.Subject{httpapi.Kind: httpapitest.Subject, toy.Kind: toy.Subject} {
		t.Run(k.Type, func(t *testing.T) {
			t.Parallel()
			kindtest.CheckKeys(t, k, subject)
			kindtest.Run(t, kinds, subject, kindtest.Direct(kinds))
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Fatalf("want a match of %q in:\n%.2000s", pattern, got)
	}
}

// A rig is a home, a broker on it, a client, and a toy server.
type rig struct {
	*testing.T
	home   *kindtest.Home
	broker *broker.Broker
	client broker.Client
	person *person
	// toyKeys make a preset for the server, which answers with text and counts its requests.
	toyKeys  string
	text     string
	requests atomic.Int32
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{T: t, home: kindtest.NewHome(t, kinds), person: &person{answer: approval.Approve}, text: "the reply"}
	r.broker = kindtest.NewBroker(t, r.home.Dir, kinds)
	r.client = broker.Client{ID: "c", Name: "agent", ApprovalWait: time.Minute, ReadsOn: true, Channel: r.person}
	r.toyKeys = toy.Subject.Serve(t, func(string) kindtest.Reply {
		r.requests.Add(1)
		return kindtest.Reply{Text: io.Reader(strings.NewReader(r.text))}
	})
	return r
}

// addToy adds the preset "toy", with further lines of its file.
func (r *rig) addToy(lines ...string) {
	r.Helper()
	r.home.Add("toy", r.toyKeys+strings.Join(lines, "\n"))
}

func (r *rig) callToy(arguments string) string {
	arguments = kindtest.WithPreset(r, "toy", arguments)
	result := r.broker.CallTool(r.Context(), r.client, kinds.Tool(toy.ToolName), []byte(arguments))
	defer result.Share.Release()
	return result.String()
}

func (r *rig) expectRequests(want int32) {
	r.Helper()
	if got := r.requests.Load(); got != want {
		r.Fatalf("the server got %d requests, want %d", got, want)
	}
}

// logged returns each of a tool's rows as "decision code", joined by commas.
func (r *rig) logged(tool string) string {
	var rows []string
	for _, row := range r.home.Calls(tool) {
		rows = append(rows, strings.TrimSpace(string(row.Decision)+" "+row.Code))
	}
	return strings.Join(rows, ", ")
}

func (r *rig) lastRow(tool string) audit.Row {
	rows := r.home.Calls(tool)
	return rows[len(rows)-1]
}

// A person gives the same answer to every question.
type person struct {
	answer approval.Answer
	// meanwhile, if set, is what they do before they answer the first.
	meanwhile func()

	mu        sync.Mutex
	questions []approval.Question
}

func (p *person) Ask(_ context.Context, q approval.Question) (approval.Answer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.questions = append(p.questions, q)
	if p.meanwhile != nil && len(p.questions) == 1 {
		p.meanwhile()
	}
	return p.answer, nil
}

func (*person) String() string { return "test" }

func (r *rig) expectAsked(want int) {
	r.Helper()
	r.person.mu.Lock()
	defer r.person.mu.Unlock()
	if got := len(r.person.questions); got != want {
		r.Fatalf("the person was asked %d times, want %d", got, want)
	}
}
