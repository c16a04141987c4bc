package broker

import (
	"crypto/rand"
	"strings"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/audit"
	"github.com/warden/warden/broker/budget"
)

// Client is who makes a call, and how long they wait.
type Client struct {
	// ID is what approvals and windows belong to. Name is only a label.
	ID, Name string
	Folder   string
	Scope
	// ApprovalWait is how long a call waits for a person.
	ApprovalWait time.Duration
	// Patience is how long the client waits for a result. It is 0 if the client never gives up.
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

func (c Client) intent(action string) audit.Intent {
	return audit.Intent{Action: action, Client: c.Name, ClientID: c.ID}
}

// useBy is the last moment at which an action that may take limit can begin, and still end before the client gives up.
func (c Client) useBy(started time.Time, limit time.Duration) time.Time {
	if c.Patience == 0 {
		return started.Add(c.ApprovalWait + time.Hour)
	}
	// A long limit never fits, and a repeat would gain nothing on an answer that came at once.
	const atOnce = 3 * time.Second
	return started.Add(max(c.Patience-limit, atOnce))
}

// reportWaiting calls c.Waiting until stop returns. A call that a window covers is over before the first report.
func (c Client) reportWaiting() (stop func()) {
	if c.Waiting == nil {
		return func() {}
	}
	quit := make(chan struct{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pause := 250 * time.Millisecond; ; pause = 2 * time.Second {
			select {
			case <-quit:
				return
			case <-time.After(pause):
				c.Waiting()
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}
}
