package approval

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"
)

// A testDesk is a desk with a fake clock and policy, and a person who answers over its real socket.
type testDesk struct {
	*Desk
	t *testing.T

	mu    sync.Mutex
	now   Instant
	stamp Stamp
}

func newTestDesk(t *testing.T) *testDesk {
	t.Helper()
	d := &testDesk{t: t, now: Now(), stamp: Stamp{Policy: "1"}}
	d.Desk = &Desk{Dir: SocketDir(t.TempDir()), Warn: func(error) {}, Stamp: d.readStamp, Now: d.readClock}
	t.Cleanup(func() {
		d.Close()
		_ = os.RemoveAll(d.Dir)
	})
	return d
}

func (d *testDesk) readStamp(_, _, _ string) Stamp {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stamp
}

func (d *testDesk) setStamp(stamp Stamp) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stamp = stamp
}

func (d *testDesk) readClock() Instant {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.now
}

func (d *testDesk) advance(wall, monotonic time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.now.Wall = d.now.Wall.Add(wall)
	d.now.Monotonic += monotonic
}

func (d *testDesk) expect(want Outcome, q Question, channels ...Channel) Decision {
	d.t.Helper()
	got := d.Ask(d.t.Context(), q, longWait(channels...))
	if got.Outcome != want {
		d.t.Errorf("%s: got outcome %d, want %d", q.Verb, got.Outcome, want)
	}
	return got
}

// awaitQuestions returns the waiting questions once there are count of them.
func (d *testDesk) awaitQuestions(count int) []Waiting {
	d.t.Helper()
	for range 3000 {
		waiting := Look(d.Dir, "").Waiting
		if len(waiting) == count {
			return waiting
		}
		time.Sleep(10 * time.Millisecond)
	}
	d.t.Fatalf("%d questions never waited", count)
	return nil
}

// answerOldest waits until there are count questions, and answers the oldest.
func (d *testDesk) answerOldest(answer Answer, count int) {
	d.t.Helper()
	oldest := d.awaitQuestions(count)[0]
	if err := oldest.Answer(answer, "inbox"); err != nil {
		d.t.Fatal(err)
	}
}

// question returns a question that is identical to any other with the same verb and number.
func question(verb string, number byte) Question {
	return Question{
		ClientID:    "c",
		Preset:      "p",
		Verb:        verb,
		Read:        verb == "GET",
		Window:      60,
		Scope:       verb,
		Stamp:       Stamp{Policy: "1"},
		Fingerprint: Fingerprint{verb[0], number},
	}
}

type channelFunc func(context.Context) (Answer, error)

func (f channelFunc) Ask(ctx context.Context, _ Question) (Answer, error) { return f(ctx) }

func (channelFunc) String() string { return "test" }

func says(answer Answer, err error) Channel {
	return channelFunc(func(context.Context) (Answer, error) { return answer, err })
}

var silent = channelFunc(func(ctx context.Context) (Answer, error) {
	<-ctx.Done()
	return NoAnswer, nil
})

func longWait(channels ...Channel) Wait {
	end := time.Now().Add(time.Minute)
	return Wait{Channels: channels, Until: end, UseBy: end}
}

func TestFirstAnswerWinsAndClearsTheOthers(t *testing.T) {
	d := newTestDesk(t)
	cleared := make(chan struct{})
	late := channelFunc(func(ctx context.Context) (Answer, error) {
		<-ctx.Done()
		close(cleared)
		return Approve, nil
	})
	d.expect(Denied, question("GET", 1), late, says(Deny, nil))
	<-cleared
	d.expect(NoChannel, question("GET", 1))
}

func TestAnErrorNeverApproves(t *testing.T) {
	d := newTestDesk(t)
	d.expect(NoChannel, question("GET", 1), says(Approve, errors.New("broken")), says("yes", nil))
}

func TestLateAnswerAppliesOnceToTheSameQuestion(t *testing.T) {
	for answer, want := range map[Answer]Outcome{Approve: Approved, Deny: Denied} {
		d := newTestDesk(t)
		first := d.expect(NoChannel, question("POST", 1))
		repeat := d.expect(NoChannel, question("POST", 1))
		if repeat.ID != first.ID {
			t.Error("a repeat did not join its question")
		}
		d.answerOldest(answer, 1)
		other := question("POST", 1)
		other.ClientID = "other"
		d.expect(NoChannel, other)
		d.expect(NoChannel, question("POST", 2))
		d.expect(want, question("POST", 1))
		d.expect(NoChannel, question("POST", 1))
	}
}

func TestAQuestionThatNeedsItsCallerIsNotSharedAndEndsWithIt(t *testing.T) {
	d := newTestDesk(t)
	d.expect(NoChannel, question("POST", 1))
	d.answerOldest(Approve, 1)
	streamed := question("POST", 1)
	streamed.NeedsCaller = true
	d.expect(NoChannel, streamed)
	if waiting := Look(d.Dir, "").Waiting; len(waiting) > 0 {
		t.Errorf("%+v outlived its call", waiting)
	}
}

func TestOneApprovalSendsOneOfTwoIdenticalCalls(t *testing.T) {
	d := newTestDesk(t)
	outcomes := make(chan Outcome)
	for range 2 {
		go func() { outcomes <- d.Ask(t.Context(), question("POST", 1), longWait(silent)).Outcome }()
	}
	d.answerOldest(Approve, 1)
	first := <-outcomes
	d.answerOldest(Deny, 1)
	second := <-outcomes
	if first != Approved || second != Denied {
		t.Error(first, second)
	}
}

func TestApprovalTooLateIsKeptForTheRepeat(t *testing.T) {
	d := newTestDesk(t)
	wait := longWait(says(Approve, nil))
	wait.UseBy = time.Now().Add(-time.Second)
	for _, want := range []Outcome{Kept, Approved} {
		if got := d.Ask(t.Context(), question("POST", 1), wait); got.Outcome != want {
			t.Errorf("got %d, want %d", got.Outcome, want)
		}
	}
}

func TestQuestionsAndAnswersExpire(t *testing.T) {
	d := newTestDesk(t)
	d.expect(NoChannel, question("GET", 1))
	d.expect(NoChannel, question("GET", 2))
	unanswered := d.awaitQuestions(2)[1]
	d.answerOldest(Approve, 2)
	d.advance(Lifetime, Lifetime)
	if err := unanswered.Answer(Approve, "inbox"); !errors.Is(err, ErrGone) {
		t.Error(err)
	}
	d.expect(NoChannel, question("GET", 1))
}

func TestWaitingIsCappedForEachClient(t *testing.T) {
	d := newTestDesk(t)
	for i := range byte(MaxWaiting) {
		d.expect(NoChannel, question("GET", i))
	}
	extra := question("GET", MaxWaiting)
	d.expect(Full, extra)
	extra.ClientID = "other"
	d.expect(NoChannel, extra)
}

func TestWhatAWindowCovers(t *testing.T) {
	d := newTestDesk(t)
	alreadyWaiting := make(chan Decision)
	go func() { alreadyWaiting <- d.Ask(t.Context(), question("GET", 9), longWait(silent)) }()
	d.awaitQuestions(1)
	opener := d.expect(Approved, question("GET", 1), says(ApproveWindow, nil))
	if got := <-alreadyWaiting; got.Outcome != Windowed || got.ID != opener.ID {
		t.Errorf("a call that was already waiting got %+v", got)
	}
	d.expect(Windowed, question("GET", 2))
	d.expect(NoChannel, question("DELETE", 1))
	changes := []func(*Question){
		func(q *Question) { q.ClientID = "other" },
		func(q *Question) { q.Preset = "other" },
		func(q *Question) { q.Stamp.Edits = 1 },
		func(q *Question) { q.Env = "prod" },
	}
	for _, change := range changes {
		other := question("GET", 3)
		change(&other)
		d.expect(NoChannel, other)
	}

	d = newTestDesk(t)
	d.expect(Approved, question("GET", 1), says(Approve, nil))
	d.expect(Approved, question("GET", 2), says(ApproveWindow, nil))
	d.expect(NoChannel, question("POST", 1))
}

func TestAWindowNeverCoversAWriteThatWasWaiting(t *testing.T) {
	d := newTestDesk(t)
	d.expect(NoChannel, question("POST", 1))
	d.expect(NoChannel, question("POST", 2))
	opener := question("POST", 3)
	opener.Window = 3600
	d.expect(Approved, opener, says(ApproveWindow, nil))
	d.expect(Windowed, question("POST", 4))
	d.expect(NoChannel, question("GET", 4))
	d.expect(NoChannel, question("POST", 1))

	d.answerOldest(Deny, 3)
	d.expect(Denied, question("POST", 1))
	d.expect(NoChannel, question("POST", 1))

	d.advance(Lifetime, Lifetime)
	d.expect(NoChannel, question("POST", 2))
	d.expect(Windowed, question("POST", 5))
}

func TestAWindowDoesNotSendAWaitingCopyOfItsWrite(t *testing.T) {
	d := newTestDesk(t)
	duplicate := &call{Question: question("POST", 1)}
	if open, _ := d.decideOrJoin(duplicate, nil); open == nil {
		t.Fatal("the copy did not wait")
	}
	d.answerOldest(ApproveWindow, 1)
	d.expect(Approved, question("POST", 1))
	duplicate.hasWaited = true
	if open, decision := d.decideOrJoin(duplicate, nil); open == nil {
		t.Errorf("the copy got %+v", decision)
	}
}

func TestAWaitingQuestionLetsGoOfItsBody(t *testing.T) {
	d := newTestDesk(t)
	ask := func() weak.Pointer[byte] {
		body := make([]byte, 10<<20)
		large := question("POST", 1)
		large.SetBody(body)
		neverReads := &Command{Args: []string{"sleep", "60"}, WholeBody: large.WholeBody}
		d.Ask(t.Context(), large, Wait{Channels: []Channel{silent, neverReads}, Until: time.Now()})
		return weak.Make(&body[0])
	}
	body := ask()
	deadline := time.Now().Add(30 * time.Second)
	for body.Value() != nil {
		if time.Now().After(deadline) {
			t.Fatal("the body is still in memory")
		}
		runtime.GC()
	}
	id := d.awaitQuestions(1)[0].ID
	shown := Look(d.Dir, id).Waiting[0]
	if len(shown.Body) != MaxShownBody || !shown.BodyIsCut() {
		t.Errorf("%d of %d bytes are shown", len(shown.Body), shown.BodyBytes)
	}
}

func TestNothingExtendsAWindow(t *testing.T) {
	cases := map[string]struct{ wall, monotonic time.Duration }{
		"use":                         {time.Second, time.Second},
		"sleep":                       {time.Hour, 0},
		"clock set back":              {-time.Hour, time.Second},
		"clock set back during sleep": {-30 * time.Second, 0},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			d := newTestDesk(t)
			d.expect(Approved, question("GET", 1), says(ApproveWindow, nil))
			d.advance(59*time.Second, 59*time.Second)
			d.expect(Windowed, question("GET", 2))
			d.advance(c.wall, c.monotonic)
			d.expect(NoChannel, question("GET", 2))
		})
	}
}

func TestAChangeOfPolicyWithdrawsQuestions(t *testing.T) {
	d := newTestDesk(t)
	d.setStamp(Stamp{})
	d.expect(Withdrawn, question("GET", 1), silent)
}

func TestAlwaysAllowingOneCallKeepsTheOthersAndTheirAnswers(t *testing.T) {
	d := newTestDesk(t)
	d.expect(NoChannel, question("POST", 1))
	d.answerOldest(Deny, 1)
	d.expect(NoChannel, question("POST", 2))
	d.setStamp(Stamp{Policy: "1", Edits: 1})
	for d.awaitQuestions(1)[0].Stamp.Edits == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	repeat := question("POST", 1)
	repeat.Stamp.Edits = 1
	d.expect(Denied, repeat)
}

func TestAnOpenInboxIsAChannel(t *testing.T) {
	d := newTestDesk(t)
	presence, err := Attend(d.Dir)
	if err != nil {
		t.Fatal(err)
	}
	defer presence.Close()
	wait := Wait{Until: time.Now().Add(300 * time.Millisecond)}
	if got := d.Ask(t.Context(), question("GET", 1), wait); got.Outcome != Pending {
		t.Errorf("got %+v", got)
	}
}

func TestDetailsReachAnInboxWithTheirLabels(t *testing.T) {
	d := newTestDesk(t)
	asked := question("SELECT", 1)
	asked.Details = []Detail{{Key: "params", Label: "Param", Values: []string{"1", "two"}}}
	d.expect(NoChannel, asked)
	if got := d.awaitQuestions(1)[0].Details; !reflect.DeepEqual(got, asked.Details) {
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
	if _, err := Attend(dir); err == nil {
		t.Error("an inbox listened in a folder that others can enter")
	}
	if inboxIsOpen(dir) {
		t.Error("a socket was trusted in a folder that others can enter")
	}
}
