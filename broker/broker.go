// Package broker is the pipeline that every front door calls. It knows no protocol: that is each kind's part.
//
// Read pipeline.go first. Its one function runs every task, of which there are four sorts: a step of a call through a
// preset (step.go), a tunnel (tunnel.go), a secret tool (secrettool.go) and a lookup (lookup.go).
package broker

import (
	"context"
	"sync"
	"time"

	"github.com/warden/warden/approval"
	"github.com/warden/warden/broker/budget"
	"github.com/warden/warden/broker/home"
	"github.com/warden/warden/broker/internal/secrets"
	"github.com/warden/warden/broker/kind"
	"github.com/warden/warden/keychain"
)

// anchorInterval keeps the log's anchor less than a minute behind.
const anchorInterval = 30 * time.Second

// Broker serves one process's calls on a home. It is safe for concurrent use.
type Broker struct {
	// Desktop is the channel of the user's notifications, or nil. It may be changed only before the first call.
	Desktop approval.Channel

	home    *home.Home
	warn    func(error)
	desk    *approval.Desk
	secrets *secrets.Reader

	leases  leases
	dialers dialerCache
	rates   rateLimiter
	results resultCache
	answers standingAnswers

	stopAnchoring context.CancelFunc
	anchoring     sync.WaitGroup
}

// New returns a Broker for h, which the caller must close. warn is told of faults that no call is told about.
func New(h *home.Home, warn func(error)) *Broker {
	budget.LimitHeap()
	b := &Broker{
		home:    h,
		warn:    warn,
		Desktop: approval.NewDesktop(keychain.FindSessionBus),
		secrets: secrets.NewReader(h),
		rates:   rateLimiter{dir: h.Path("rates")},
	}
	b.desk = &approval.Desk{Dir: approval.SocketDir(h.Dir), Now: approval.Now, Warn: warn, Stamp: b.presentStamp}
	ctx, stop := context.WithCancel(context.Background())
	b.stopAnchoring = stop
	b.anchoring.Go(func() { b.keepAnchored(ctx) })
	return b
}

func (b *Broker) keepAnchored(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(anchorInterval):
		}
		if err := b.home.Anchor.Advance(); err != nil {
			b.warn(err)
		}
	}
}

// Kinds returns the kinds of preset that the broker serves.
func (b *Broker) Kinds() kind.Set { return b.home.Kinds }

// Close withdraws the questions that are still open, and waits for the calls that are being sent, whose contexts the
// caller should have ended. It leaves the home open.
func (b *Broker) Close() {
	b.stopAnchoring()
	b.desk.Close()
	b.leases.close()
	if err := b.secrets.Close(); err != nil {
		b.warn(err)
	}
	b.anchoring.Wait()
}
