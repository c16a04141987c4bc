package approval

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"weak"
)

// rig is a desk with a fake clock, and a person who answers over its real socket.
type rig struct {
	*Desk
	t     *testing.T
	mu    sync.Mutex
	now   Instant
	stamp atomic.Value
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, now: Now()}
	r.stamp.Store(Stamp{Policy: "1"})
	r.Desk = &Desk{
		Dir: SocketDir(t.TempDir()), Warn: func(error) {},
		Stamp: func(_, _, _ string) Stamp { return r.stamp.Load().(Stamp) },
		Now:   func() Instant { r.mu.Lock(); defer r.mu.Unlock(); return r.now },
	}
	t.Cleanup(func() { r.Close(); _ = os.RemoveAll(r.Dir) })
	return r
}

func (r *rig) pass(wall, monotonic time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now = Instant{r.now.Wall.Add(wall), r.now.Monotonic + monotonic}
}

func request(method string, id byte) Question {
	return Question{
		ClientID: "c", Preset: "p", Verb: method, Read: method == "GET", Window: 60, Scope: method,
		Stamp: Stamp{Policy: "1"}, Fingerprint: Fingerprint{method[1], id},
	}
}

type channelFunc func(context.Context) (Answer, error)

func (f channelFunc) Ask(ctx context.Context, _ Question) (Answer, error) { return f(ctx) }
func (channelFunc) String() string                                        { return "test" }

func says(answer Answer, err error) Channel {
	return channelFunc(func(context.Context) (Answer, error) { return answer, err })
}

var silent = channelFunc(func(ctx context.Context) (Answer, error) { <-ctx.Done(); return NoAnswer, nil })

func patiently(channels ...Channel) Wait {
	return Wait{Channels: channels, Until: time.Now().Add(time.Minute), UseBy: time.Now().Add(time.Minute)}
}

func (r *rig) expect(want Outcome, req Question, channels ...Channel) Decision {
	r.t.Helper()
	got := r.Ask(r.t.Context(), req, patiently(channels...))
	if got.Outcome != want {
		r.t.Errorf("%s: got result %d, want %d", req.Verb, got.Outcome, want)
	}
	return got
}

func (r *rig) waiting(count int) []Waiting {
	r.t.Helper()
	for range 3000 {
		if waiting := Look(r.Dir, "").Waiting; len(waiting) == count {
			return waiting
		}
		time.Sleep(10 * time.Millisecond)
	}
	r.t.Fatalf("%d requests never waited", count)
	return nil
}

func (r *rig) say(answer Answer, count int) {
	r.t.Helper()
	if err := r.waiting(count)[0].Answer(answer, "inbox"); err != nil {
		r.t.Fatal(err)
	}
}

func TestFirstAnswerWinsAndClearsTheOthers(t *testing.T) {
	r := newRig(t)
	cleared := make(chan struct{})
	late := channelFunc(func(ctx context.Context) (Answer, error) { <-ctx.Done(); close(cleared); return Approve, nil })
	r.expect(Denied, request("GET", 1), late, says(Deny, nil))
	<-cleared
	r.expect(NoChannel, request("GET", 1))
}

func TestAnErrorNeverApproves(t *testing.T) {
	r := newRig(t)
	r.expect(NoChannel, request("GET", 1), says(Approve, errors.New("broken")), says("yes", nil))
}

func TestLateAnswerAppliesOnceToTheSameRequest(t *testing.T) {
	for answer, want := range map[Answer]Outcome{Approve: Approved, Deny: Denied} {
		r := newRig(t)
		first := r.expect(NoChannel, request("POST", 1))
		if repeat := r.expect(NoChannel, request("POST", 1)); repeat.ID != first.ID {
			t.Error("a repeat did not join its request")
		}
		r.say(answer, 1)
		other := request("POST", 1)
		other.ClientID = "other"
		r.expect(NoChannel, other)
		r.expect(NoChannel, request("POST", 2))
		r.expect(want, request("POST", 1))
		r.expect(NoChannel, request("POST", 1))
	}
}

func TestOneApprovalSendsOneOfTwoIdenticalCalls(t *testing.T) {
	r := newRig(t)
	results := make(chan Outcome)
	for range 2 {
		go func() { results <- r.Ask(t.Context(), request("POST", 1), patiently(silent)).Outcome }()
	}
	r.say(Approve, 1)
	first := <-results
	r.say(Deny, 1)
	if second := <-results; first != Approved || second != Denied {
		t.Error(first, second)
	}
}

func TestApprovalTooLateIsKeptForTheRepeat(t *testing.T) {
	r := newRig(t)
	wait := patiently(says(Approve, nil))
	wait.UseBy = time.Now().Add(-time.Second)
	for _, want := range []Outcome{Kept, Approved} {
		if got := r.Ask(t.Context(), request("POST", 1), wait); got.Outcome != want {
			t.Errorf("got %d, want %d", got.Outcome, want)
		}
	}
}

func TestRequestsAndAnswersExpire(t *testing.T) {
	r := newRig(t)
	r.expect(NoChannel, request("GET", 1))
	r.expect(NoChannel, request("GET", 2))
	unanswered := r.waiting(2)[1]
	r.say(Approve, 2)
	r.pass(Lifetime, Lifetime)
	if err := unanswered.Answer(Approve, "inbox"); !errors.Is(err, ErrGone) {
		t.Error(err)
	}
	r.expect(NoChannel, request("GET", 1))
}

func TestWaitingIsCappedForEachClient(t *testing.T) {
	r := newRig(t)
	for i := range byte(MaxWaiting) {
		r.expect(NoChannel, request("GET", i))
	}
	extra := request("GET", MaxWaiting)
	r.expect(Full, extra)
	extra.ClientID = "other"
	r.expect(NoChannel, extra)
}

func TestWhatAWindowCovers(t *testing.T) {
	r := newRig(t)
	already := make(chan Decision)
	go func() { already <- r.Ask(t.Context(), request("GET", 9), patiently(silent)) }()
	r.waiting(1)
	opener := r.expect(Approved, request("GET", 1), says(ApproveWindow, nil))
	if got := <-already; got.Outcome != Windowed || got.ID != opener.ID {
		t.Errorf("a call that was already waiting got %+v", got)
	}
	r.expect(Windowed, request("GET", 2))
	r.expect(NoChannel, request("DELETE", 1))
	for _, change := range []func(*Question){
		func(r *Question) { r.ClientID = "other" }, func(r *Question) { r.Preset = "other" }, func(r *Question) { r.Stamp.Edits = 1 },
		func(r *Question) { r.Env = "prod" },
	} {
		other := request("GET", 3)
		change(&other)
		r.expect(NoChannel, other)
	}

	r = newRig(t)
	r.expect(Approved, request("GET", 1), says(Approve, nil))
	r.expect(Approved, request("GET", 2), says(ApproveWindow, nil))
	r.expect(NoChannel, request("POST", 1))
}

func TestAWindowNeverCoversAWriteThatWasWaiting(t *testing.T) {
	r := newRig(t)
	r.expect(NoChannel, request("POST", 1))
	r.expect(NoChannel, request("POST", 2))
	opener := request("POST", 3)
	opener.Window = 3600
	r.expect(Approved, opener, says(ApproveWindow, nil))
	r.expect(Windowed, request("POST", 4))
	r.expect(NoChannel, request("GET", 4))
	r.expect(NoChannel, request("POST", 1))

	r.say(Deny, 3)
	r.expect(Denied, request("POST", 1))
	r.expect(NoChannel, request("POST", 1))

	r.pass(Lifetime, Lifetime)
	r.expect(NoChannel, request("POST", 2))
	r.expect(Windowed, request("POST", 5))
}

func TestAWindowDoesNotSendTheTwinOfItsWrite(t *testing.T) {
	r := newRig(t)
	twin := &call{Question: request("POST", 1)}
	if ticket, _ := r.enter(twin, nil); ticket == nil {
		t.Fatal("the twin did not wait")
	}
	r.say(ApproveWindow, 1)
	r.expect(Approved, request("POST", 1))
	twin.waited = true
	if ticket, verdict := r.enter(twin, nil); ticket == nil {
		t.Errorf("the twin got %+v", verdict)
	}
}

func TestAWaitingRequestLetsGoOfItsBody(t *testing.T) {
	r := newRig(t)
	ask := func() weak.Pointer[byte] {
		body := make([]byte, 10<<20)
		large := request("POST", 1)
		large.SetBody(body)
		neverReads := &Command{Args: []string{"sleep", "60"}, WholeBody: large.WholeBody}
		r.Ask(t.Context(), large, Wait{Channels: []Channel{silent, neverReads}, Until: time.Now()})
		return weak.Make(&body[0])
	}
	body := ask()
	for deadline := time.Now().Add(30 * time.Second); body.Value() != nil; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the body is still in memory")
		}
	}
	shown := Look(r.Dir, r.waiting(1)[0].ID).Waiting[0]
	if len(shown.Body) != MaxShownBody || !shown.BodyIsCut() {
		t.Errorf("%d of %d bytes are shown", len(shown.Body), shown.BodyBytes)
	}
}

func TestNothingExtendsAWindow(t *testing.T) {
	for name, c := range map[string]struct{ wall, monotonic time.Duration }{
		"use":                          {time.Second, time.Second},
		"sleep":                        {time.Hour, 0},
		"clock set back":               {-time.Hour, time.Second},
		"clock set back during asleep": {-30 * time.Second, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.expect(Approved, request("GET", 1), says(ApproveWindow, nil))
			r.pass(59*time.Second, 59*time.Second)
			r.expect(Windowed, request("GET", 2))
			r.pass(c.wall, c.monotonic)
			r.expect(NoChannel, request("GET", 2))
		})
	}
}

func TestAChangeOfPolicyWithdrawsRequests(t *testing.T) {
	r := newRig(t)
	r.stamp.Store(Stamp{})
	r.expect(Withdrawn, request("GET", 1), silent)
}

func TestAlwaysAllowingOneCallKeepsTheOthersAndTheirAnswers(t *testing.T) {
	r := newRig(t)
	r.expect(NoChannel, request("POST", 1))
	r.say(Deny, 1)
	r.expect(NoChannel, request("POST", 2))
	r.stamp.Store(Stamp{Policy: "1", Edits: 1})
	for r.waiting(1)[0].Stamp.Edits == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	repeat := request("POST", 1)
	repeat.Stamp.Edits = 1
	r.expect(Denied, repeat)
}

func TestAnOpenInboxIsAChannel(t *testing.T) {
	r := newRig(t)
	presence, err := Attend(r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	defer presence.Close()
	wait := Wait{Until: time.Now().Add(300 * time.Millisecond)}
	if got := r.Ask(t.Context(), request("GET", 1), wait); got.Outcome != Pending {
		t.Errorf("got %+v", got)
	}
}

func TestSocketsNeedAPrivateFolder(t *testing.T) {
	dir := SocketDir(filepath.Join(t.TempDir(), strings.Repeat("long", 40)))
	defer os.RemoveAll(dir)
	presence, err := Attend(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer presence.Close()
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := Attend(dir); err == nil || inboxIsOpen(dir) {
		t.Error("a folder that others can enter was used")
	}
}
