// Package pool keeps a preset's idle connections between calls.
//
// A connection serves one run at a time, so that ending a run, by closing its connection, harms no other.
package pool

import (
	"io"
	"slices"
	"sync"
	"time"

	"github.com/warden/warden/broker/kind"
)

const (
	maxIdle = 8
	// idleLife is less than the time after which many routers forget a quiet connection.
	idleLife = 4 * time.Minute
	// rejectionLife is how long a rejected login is not tried again.
	rejectionLife = time.Minute
)

// Pool holds idle connections. It is safe for concurrent use.
type Pool[C io.Closer] struct {
	mu       sync.Mutex
	idle     []*entry[C]
	isClosed bool

	rejection  error
	rejectedAt time.Time
}

type entry[C io.Closer] struct {
	conn   C
	expiry *time.Timer
}

// Of returns the pool of a lease, which closes it when it ends.
func Of[C io.Closer](lease kind.Lease) *Pool[C] {
	p, _ := lease.Keep(func() io.Closer { return new(Pool[C]) }).(*Pool[C])
	return p
}

// Take returns the connection that was used last, if there is one. Its server may have hung up since.
func (p *Pool[C]) Take() (conn C, found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return conn, false
	}
	last := p.idle[len(p.idle)-1]
	p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
	last.expiry.Stop()
	return last.conn, true
}

// NoteRejection records that the server turned a password down. An agent that repeats its call could otherwise get
// the account locked. A new password has a new lease, and so a new pool.
func (p *Pool[C]) NoteRejection(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rejection = err
	p.rejectedAt = time.Now()
}

// RecentRejection returns the error that NoteRejection was given within the last minute, or nil.
func (p *Pool[C]) RecentRejection() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.rejectedAt) > rejectionLife {
		return nil
	}
	return p.rejection
}

// Put keeps a connection that is fit for another run, or closes it if there is no room.
func (p *Pool[C]) Put(conn C) {
	if !p.add(conn) {
		_ = conn.Close() // Nothing is under way on it.
	}
}

func (p *Pool[C]) add(conn C) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed || len(p.idle) == maxIdle {
		return false
	}
	e := &entry[C]{conn: conn}
	e.expiry = time.AfterFunc(idleLife, func() {
		if p.remove(e) {
			_ = conn.Close() // Nothing is under way on it.
		}
	})
	p.idle = append(p.idle, e)
	return true
}

// remove reports whether e was still idle.
func (p *Pool[C]) remove(e *entry[C]) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.idle, e)
	if i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
	}
	return i >= 0
}

// Close closes the idle connections, and each that is put back later.
func (p *Pool[C]) Close() error {
	p.mu.Lock()
	p.isClosed = true
	p.mu.Unlock()
	for conn, found := p.Take(); found; conn, found = p.Take() {
		_ = conn.Close() // Its server may have hung up first, which is no fault.
	}
	return nil
}
