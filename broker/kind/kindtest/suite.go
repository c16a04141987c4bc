package kindtest

import (
	"encoding/base64"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain/keychaintest"
)

// Run holds a kind to the pipeline's promises through one door. kinds must have the subject's.
func Run(t *testing.T, kinds kind.Set, subject Subject, door Door) {
	for name, test := range map[string]func(*trial){
		"admitted":                    testAdmitted,
		"locked":                      testLocked,
		"denied":                      testDenied,
		"log unwritable":              testLogUnwritable,
		"locked during a slow secret": testLockedDuringSlowSecret,
		"locked mid-stream":           testLockedMidStream,
		"locked after a whole write":  testLockedAfterWholeWrite,
		"secret echoed":               testSecretEchoed,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tr := &trial{T: t, subject: subject, home: NewHome(t, kinds)}
			tr.replyWith(Output, func() io.Reader { return strings.NewReader("the reply") })
			tr.home.Add(PresetName, "approval = 'auto'\n"+subject.Serve(t, tr.answer))
			tr.caller = door(t, tr.home.Dir)
			test(tr)
		})
	}
}

// Direct is the door that is no door: it calls a broker in this process.
func Direct(kinds kind.Set) Door {
	return func(t *testing.T, dir string) Caller {
		b := NewBroker(t, dir, kinds)
		client := broker.Client{ID: "direct", Name: "direct", ApprovalWait: time.Minute}
		return func(tool, arguments string) string {
			result := b.CallTool(t.Context(), client, kinds.Tool(tool), []byte(arguments))
			defer result.Share.Release()
			return result.String()
		}
	}
}

// A trial is one test of the suite, with a home, a server and a door of its own.
type trial struct {
	*testing.T
	subject Subject
	home    *Home
	caller  Caller

	mu          sync.Mutex
	reply       func() Reply
	credentials []string
}

func (tr *trial) replyWith(form Form, text func() io.Reader) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.reply = func() Reply { return Reply{Form: form, Text: text()} }
}

func (tr *trial) answer(credential string) Reply {
	tr.mu.Lock()
	tr.credentials = append(tr.credentials, credential)
	reply := tr.reply
	tr.mu.Unlock()
	return reply()
}

// received returns the credential of each request that reached the server.
func (tr *trial) received() []string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.credentials
}

func (tr *trial) call(arguments string) string { return <-tr.start(arguments) }

func (tr *trial) start(arguments string) <-chan string {
	arguments = WithPreset(tr, PresetName, arguments)
	got := make(chan string, 1)
	go func() { got <- tr.caller(tr.subject.Tool, arguments) }()
	return got
}

func (tr *trial) expect(got, want string) {
	tr.Helper()
	if !strings.Contains(got, want) {
		tr.Fatalf("want %q in:\n%.2000s", want, got)
	}
}

func (tr *trial) expectNothingSent() {
	tr.Helper()
	if count := len(tr.received()); count > 0 {
		tr.Fatalf("%d requests reached the server", count)
	}
}

// lastCall waits for the last call's outcome, which a program's reply can come before.
func (tr *trial) lastCall() audit.Row {
	tr.Helper()
	var rows []audit.Row
	keychaintest.Eventually(tr, "the call's outcome in the log", func() bool {
		rows = tr.home.Calls(tr.subject.Tool)
		return len(rows) > 0 && !rows[len(rows)-1].Unfinished
	})
	return rows[len(rows)-1]
}

func (tr *trial) expectLogged(decision audit.Decision, code string) {
	tr.Helper()
	if row := tr.lastCall(); row.Decision != decision || row.Code != code || row.Preset != PresetName {
		tr.Fatalf("want %s and %q in the log, got %+v", decision, code, row)
	}
}

func (tr *trial) lock() {
	tr.Helper()
	must(tr, tr.home.Lock(""))
}

// approveWrites lets the subject's write through. Some kinds ask about one even on an auto preset, so all are made to.
func (tr *trial) approveWrites() {
	tr.home.Set(PresetName, "approval", "prompt")
	tr.home.AnswerAll("approve")
}

func testAdmitted(tr *trial) {
	tr.expect(tr.call(tr.subject.Read), "the reply")
	tr.expectLogged(audit.Auto, "")

	tr.approveWrites()
	tr.expect(tr.call(tr.subject.Write), "the reply")
	tr.expectLogged(audit.Approved, "")
	if got := tr.received(); len(got) != 2 || got[0] != Secret || got[1] != Secret {
		tr.Fatalf("the server got the credentials %q", got)
	}
}

func testLocked(tr *trial) {
	tr.lock()
	tr.expect(tr.call(tr.subject.Read), "locked: ")
	tr.expectLogged(audit.Refused, "locked")
	tr.expectNothingSent()
}

func testDenied(tr *trial) {
	tr.home.Set(PresetName, "approval", "prompt")
	tr.home.AnswerAll("deny")
	tr.expect(tr.call(tr.subject.Write), "approval_denied: ")
	tr.expectLogged(audit.Denied, "approval_denied")
	tr.expect(tr.lastCall().Reason, "denied by the user")
	tr.expectNothingSent()
}

func testLogUnwritable(tr *trial) {
	tr.home.SpoilLog()
	tr.expect(tr.call(tr.subject.Read), "audit_unavailable: ")
	tr.expectNothingSent()
}

func testLockedDuringSlowSecret(tr *trial) {
	tr.approveWrites()
	await, finish := tr.home.SlowSecret()
	got := tr.start(tr.subject.Write)
	await()
	tr.lock()
	finish()
	tr.expect(<-got, "locked: ")
	tr.expectLogged(audit.Approved, "locked")
	tr.expectNothingSent()
}

// trickle is a text that never ends, and comes too slowly to reach any limit of size.
type trickle struct{}

func (trickle) Read(p []byte) (int, error) {
	time.Sleep(20 * time.Millisecond)
	return copy(p, "a line\n"), nil
}

func testLockedMidStream(tr *trial) {
	tr.replyWith(Output, func() io.Reader { return trickle{} })
	got := tr.start(tr.subject.Read)
	keychaintest.Eventually(tr, "the stream", func() bool { return len(tr.received()) > 0 })
	tr.lock()
	keychaintest.Eventually(tr, "the stream's end", func() bool { return len(got) > 0 })
	tr.expectLogged(audit.Auto, "locked")
}

func testLockedAfterWholeWrite(tr *trial) {
	tr.approveWrites()
	locked := make(chan struct{})
	tr.replyWith(Output, func() io.Reader {
		<-locked
		time.Sleep(600 * time.Millisecond) // This is time enough for the broker to notice.
		return strings.NewReader("it was made")
	})
	got := tr.start(tr.subject.Write)
	keychaintest.Eventually(tr, "the write", func() bool { return len(tr.received()) > 0 })
	err := tr.home.Lock("")
	close(locked)
	must(tr, err)
	tr.expect(<-got, "it was made")
	tr.expectLogged(audit.Approved, "")
}

func testSecretEchoed(tr *trial) {
	encoded := base64.RawStdEncoding.EncodeToString([]byte(Secret))
	var all string
	for _, form := range []Form{Output, Error, Garbage} {
		tr.replyWith(form, func() io.Reader { return strings.NewReader("saw " + Secret + " and " + encoded + " too") })
		got := tr.call(tr.subject.Read)
		if form != Garbage { // A kind need not quote garbage at all.
			tr.expect(got, "saw [redacted")
		}
		all += got
		tr.lastCall()
	}
	log, err := os.ReadFile(tr.home.Path("audit.jsonl"))
	must(tr, err)
	all += string(log)
	if len(tr.received()) != 3 || strings.Contains(all, Secret) || strings.Contains(all, encoded) {
		tr.Fatalf("after %d requests, the secret is in:\n%s", len(tr.received()), all)
	}
}
