// Package broker is the pipeline that every front door calls.
package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/keychain"
	"github.com/warden/warden/preset"
)

// anchorInterval keeps the log's anchor less than a minute behind.
const anchorInterval = 30 * time.Second

// Broker serves one process's calls on a home.
type Broker struct {
	home    *home.Home
	desk    *approval.Desk
	desktop approval.Channel

	credentials credentialCache
	senders     senderCache
	rates       rateLimiter
	results     resultCache

	stop     context.CancelFunc
	anchorer sync.WaitGroup
}

// New returns a Broker for h. warn hears of faults that no call is told about.
func New(h *home.Home, warn func(error)) *Broker {
	budget.LimitHeap()
	ctx, stop := context.WithCancel(context.Background())
	b := &Broker{home: h, desktop: approval.NewDesktop(keychain.FindSessionBus), rates: rateLimiter{dir: h.Path("rates")}, stop: stop}
	b.credentials.entries, b.credentials.tokens = map[credentialKey]*cachedCredential{}, map[string]*accessToken{}
	b.desk = &approval.Desk{Dir: approval.SocketDir(h.Dir), Now: approval.Now, Warn: warn, Stamp: b.stamp}
	b.anchorer.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(anchorInterval):
				if err := h.AnchorLog(); err != nil {
					warn(err)
				}
			}
		}
	})
	return b
}

// Close clears the questions that are still open. It leaves the home open.
func (b *Broker) Close() {
	b.stop()
	b.desk.Close()
	b.credentials.settle()
	b.senders.close()
	b.anchorer.Wait()
}

// Client is who makes a call, and how long they wait.
type Client struct {
	// ID is what approvals and windows belong to. Name is only a label.
	ID, Name string
	Folder   string
	Scope
	// ApprovalWait is how long a call waits for a person.
	ApprovalWait time.Duration
	// Patience is how long the client waits for a result; 0 if it never gives up.
	Patience time.Duration
	// ReadsOn is set if the client lasts long enough to come back for the rest of a result.
	ReadsOn bool
	// Channel is a way to ask that only this client has, if any.
	Channel approval.Channel
	// Waiting, if set, is called every few seconds while a person is asked.
	Waiting func()
	// Request, if set, is the share that the call's request holds. The call stops waiting for a person when others
	// need that room, and its question stays open for a repeat.
	Request *budget.Share
}

// NewClientID returns an id for a client that is one process.
func NewClientID() string { return strings.ToLower(rand.Text()[:10]) }

// Call is a request through a preset.
type Call struct {
	Preset, Env string
	preset.Request
	// Fields, if any, are all that is wanted of a JSON body.
	Fields []string
	// Result names a kept result to read from Offset on, in place of a new request.
	Result string
	Offset int
}

// Result is Warden's own answer if Refusal is set, and otherwise the upstream's.
type Result struct {
	Refusal *preset.Refusal
	Status  int
	Head    string
	Body    []byte
	// Image is the media type of a Body that is an image, and not text.
	Image string
	// Notes are Warden's words about the body.
	Notes []string
	// Share is the room that Body takes. A server must release it once the result is written.
	Share *budget.Share `json:"-"`
}

// Failed reports whether the call was refused, or the upstream's status is an error.
func (r Result) Failed() bool { return r.Refusal != nil || r.Status >= 400 }

// String returns the result as an agent reads it.
func (r Result) String() string {
	if r.Refusal != nil {
		return "warden: " + r.Refusal.Error()
	}
	var text strings.Builder
	if r.Image != "" {
		r.Body = fmt.Appendf(nil, "[warden: an image of %d bytes follows]", len(r.Body))
	}
	size := len(r.Head) + len("\n\n") + len(r.Body)
	for _, note := range r.Notes {
		size += len("\n") + len(note)
	}
	text.Grow(size)
	if r.Head != "" {
		text.WriteString(r.Head + "\n\n")
	}
	text.Write(r.Body)
	for i, note := range r.Notes {
		if i > 0 || len(r.Body) > 0 {
			text.WriteByte('\n')
		}
		text.WriteString(note)
	}
	return text.String()
}
